/* SPDX-License-Identifier: MIT */
/*
 * From addresses to soft devices, GIDs and paths.
 *
 * Every address of this machine is an address of every soft device, and so is the device's own
 * link-local GID. The device has only that GID and one for IPv4, so a path runs between the GIDs
 * of its address's family.
 */
#pragma once

#include "daemon/device/soft/identifier.h"
#include "proto/link.h"

/* A service ID is a port space, and then a port. */
#define SOFT_SERVICE_PORT_BITS 16
#define SOFT_HOP_LIMIT 64

/* The policy says which soft devices the session has. It lasts as long as the manager. */
void soft_routes_start(const Vb__Link__Policy *policy);

/* The session's soft device that has this GUID, or NULL. */
const char *soft_device_of_guid(__be64 guid);

/* The one whose link-local GID this is, or else the first, or NULL if the session has none. */
const char *soft_device_for(const union ibv_gid *address);

/* 0, -EADDRNOTAVAIL if the address is not one of the device's, or why that cannot be told. */
int soft_address_check(__be64 device, const union ibv_gid *address);

void soft_address_set_port(union cm_address *address, uint16_t port);
/* Leaves its family and port. */
void soft_address_set_host(union cm_address *address, const union ibv_gid *host);

uint64_t soft_service_id(const struct soft_id *id, const union cm_address *address);
/* Whether it is in one of the port spaces. */
bool soft_service_is_valid(uint64_t service_id);
/* Writes the whole of a port space into an AF_IB address that may have masked some of it. */
int soft_service_complete(const struct soft_id *id, struct cm_ib_address *address);

/* The Q_Key that it has, or else the one of its port space. */
uint32_t soft_id_qkey(const struct soft_id *id);

uint8_t soft_gid_index_for(const union ibv_gid *address);

/* Binds the identifier to a device, with the GID at `gid_index` for both ends. */
void soft_route_attach(struct soft_id *id, const char *device, uint8_t gid_index);

/* The path that an identifier gets when it resolves its route. */
struct ibv_path_record soft_route_default_path(const struct soft_id *id);

/* Whether the identifier can take a path that its program has chosen. */
bool soft_route_suits(const struct soft_id *id, const struct ibv_path_record *path);

/* These two carry the identifier's path in a request. The second is false for a bad one. */
void soft_route_write(const struct soft_id *id, struct soft_cm_packet *request);
bool soft_route_read(struct soft_id *id, const struct soft_cm_packet *request);

/* For an identifier that has a path. */
enum ibv_mtu soft_route_mtu(const struct soft_id *id);
uint8_t soft_route_lifetime(const struct soft_id *id);
struct ibv_ah_attr soft_route_ah_attr(const struct soft_id *id);
