/* SPDX-License-Identifier: MIT */
/*
 * A program of librdmacm alone, which knows nothing of verbsd. So it also runs on a bare device,
 * which shows that it expects what the kernel does. One process has both ends of each connection.
 */
#pragma once

#include <errno.h>
#include <rdma/rdma_cma.h>
#include <string.h>

#include "tests/harness/tap.h"

/* For resolving. An emulated CPU under load must not reach it. */
#define TIMEOUT_MS 60000
#define BUFFER_BYTES 4096

/* InfiniBand's reasons for a rejection. */
#define REJECTED_NO_LISTENER 8
#define REJECTED_BY_PROGRAM 28

enum family {
	IPV4,
	IPV6,
	FAMILIES
};

/* The device's addresses, from the command line. */
extern const char *hosts[FAMILIES];

#define expect_ok(call) ck_assert_msg((call) == 0, "%s fails: %s", #call, strerror(errno))
#define expect_error(call, error)                                        \
	do {                                                             \
		const int result_ = (call), errno_ = errno;              \
		ck_assert_msg(result_ == -1, "%s does not fail", #call); \
		ck_assert_int_eq(errno_, error);                         \
	} while (0)

union address {
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	struct sockaddr any;
};

/* The port is in the network's order, as librdmacm has it. */
union address address_of(enum family family, __be16 port);
union address wildcard_of(enum family family, __be16 port);
void expect_address(const struct sockaddr *address, enum family family, __be16 port);

/* What an event said. It has been acknowledged. */
struct seen {
	struct rdma_cm_event event;
	char data[256];
};

/* Waits for the channel's next event, which must be of this type. */
struct seen expect_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
bool is_readable(int fd, int timeout_ms);

struct rdma_event_channel *new_channel(void);
/* On a channel of its own. */
struct rdma_cm_id *new_id(enum rdma_port_space space);
struct rdma_cm_id *new_listener(enum rdma_port_space space, union address address);
/* Resolves the address and the route. */
void resolve(struct rdma_cm_id *id, enum family family, __be16 port);

/* Gives it a QP, with CQs and completion channels that librdmacm makes. */
void create_qp(struct rdma_cm_id *id);
struct ibv_qp_init_attr small_qp(enum ibv_qp_type type);

struct pair {
	struct rdma_cm_id *listener, *client, *server;
};

/* A listener, and a client that has a QP and is ready to connect. */
struct pair prepare_pair(enum family family);
/* Accepts the request that the client has made, and waits until both ends know. */
void accept_request(struct pair *pair);
struct pair connect_pair(enum family family);

/* Fresh pages, which no sanitizer's heap has in the worker too. */
struct ibv_mr *new_buffer(struct ibv_pd *pd);
struct ibv_wc expect_completion(struct ibv_cq *cq, enum ibv_wc_status status);
/* A send arrives whole. */
void expect_traffic(struct ibv_qp *from, struct ibv_qp *to);
