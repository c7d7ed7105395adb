/* SPDX-License-Identifier: MIT */
/* The device, which has the limits of a ConnectX-6, and its one port. */
#pragma once

#include "tests/connectx/context.h"
#include "tests/connectx/packet.h"

#define MAX_QUEUE 32768
#define MAX_CQE ((1U << 22) - 1)
#define MAX_SEND_WQE 1024
#define MAX_RECV_WQE 512
#define MAX_RD_ATOMIC 16
#define MAX_MESSAGE GIB

#define PORT_LID 7

void device_describe_to_provider(struct mlx5_ib_alloc_ucontext_resp *out);
int device_query(const struct command *command);
int device_query_ex(const struct command *command);
/* For which operations it pages on demand: bits of enum ibv_odp_transport_cap_bits. */
uint32_t device_odp_caps(enum ibv_qp_type transport);

int port_query(const struct command *command);
enum ibv_mtu port_mtu(void);
unsigned int port_pkeys(void);
/* -ENODATA for an empty slot. */
int port_gid(uint32_t index, struct ib_uverbs_gid_entry *entry);

/* Checks an address as the kernel does. On RoCE that looks for the neighbour, and sets the hops. */
int port_resolve(struct ib_uverbs_qp_dest *address);
struct route port_route(const struct ib_uverbs_qp_dest *address);
/* Whether the network delivers such a packet to the port. There is no other port. */
bool port_is_reached(const struct route *route);

/* Only RoCE has these commands. On InfiniBand, an AH is libmlx5's own. */
int ah_create(const struct command *command);
int ah_destroy(const struct command *command);
