/* SPDX-License-Identifier: MIT */
/* The soft devices' switch: it hands out QP numbers and ports, and joins workers to each other. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "daemon/supervisor/soft/directory.h"

/* The blocks of a port. It is part of a session's record, and starts as zeroes. */
struct fabric_leases {
	/* It rises after the entries are written, and before the worker is told. */
	_Atomic uint32_t count;
	/* The request at the head of the socket may have had its answer. */
	_Atomic uint32_t is_serving;
	uint32_t blocks[FABRIC_BLOCKS_PER_PORT];
	uint64_t devices[FABRIC_BLOCKS_PER_PORT];
};

/* What the ports of one tenant have leased together. Starts as zeroes. */
struct fabric_account {
	uint32_t n_blocks, n_bindings;
};

struct event_base;
struct fabric;
struct fabric_port;

/* `keep` may be NULL. */
int fabric_new(struct event_base *events, binding_keep_fn *keep, struct fabric **out);

/* Its ports are freed first. */
void fabric_free(struct fabric *fabric);

/*
 * Serves the worker at the other end of `socket`, a SOCK_SEQPACKET pair. The socket, the leases
 * and the filter of multicast groups stay the caller's, and may be those of an earlier supervisor's
 * port. The account outlives it.
 */
int fabric_port_new(struct fabric *fabric, uint64_t session, int socket,
		    struct fabric_leases *leases, _Atomic uint64_t *filter,
		    struct fabric_account *account, struct fabric_port **out);

/* Takes in the next slot that an earlier supervisor kept. Every session has its port by now. */
int fabric_recall(struct fabric *fabric, const struct binding_record *record);

/* Its blocks are free again, and so is what it had bound. */
void fabric_port_free(struct fabric_port *port);
