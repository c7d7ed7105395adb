/* SPDX-License-Identifier: MIT */
/*
 * Which of the connection manager's ports an identifier may have. All tenants share the host's
 * ports, so the worker claims a port from the supervisor before it binds it. A port is a number:
 * port spaces and address families do not tell two apart.
 */
#pragma once

#include <infiniband/verbs.h>

#include "daemon/worker/policy/policy.h"

/* Part of an identifier. It starts as zeroes, but for the handle. */
struct port_claim {
	uint32_t handle;
	/* 0 while it has no claim. */
	uint16_t port;
	/* Zeroes for all of the host's addresses. */
	union ibv_gid address;
};

struct port_wish {
	/* 0 for any. Of an AF_IB address, it is the low 16 bits of the service ID and its mask. */
	uint16_t port;
	/* An IP address as RoCE's GID. Zeroes for AF_IB, and where none is given. */
	union ibv_gid address;
	/* It is the source of an address that is being resolved, so "any" need not be in `ports`.
	 */
	bool is_source;

	/*
	 * Has the manager bind the identifier, which is unbound again after a failure. With port 0
	 * the manager picks one. It may be called again with another port.
	 */
	int (*bind)(void *data, uint16_t port);
	void *data;
};

/* The kernel takes a loopback address too for all of the host's. */
bool ports_is_wildcard(const union ibv_gid *address);

/* Checks the port or picks one, and has it bound. After a failure there is no claim. */
int ports_bind(const struct policy *policy, struct port_claim *claim, const struct port_wish *wish);

/* Before a listen, with the port that the identifier has. One that has none is bound first. */
int ports_check_listen(const struct policy *policy, struct port_claim *claim, uint16_t port);

/* After a new policy. With a refusal the claim has gone, and the identifier must stop. */
int ports_review(const struct policy *policy, struct port_claim *claim);
/* Likewise for a connection that came in on `port`, and has no claim of its own. */
int ports_review_accepted(const struct policy *policy, uint16_t port);

/* The identifier is no longer bound. It need not have a claim. */
void ports_release(const struct policy *policy, struct port_claim *claim);
