/* SPDX-License-Identifier: MIT */
/*
 * The connection manager serves the whole host. These hold what it answers to the tenant's view and
 * reach, and return 0 or a refusal.
 */
#pragma once

#include "daemon/device/provider/cm.h"
#include "daemon/worker/session/call.h"

/* Who has begun a connection: the tenant, or its peer. */
enum direction {
	OUTBOUND,
	INBOUND,
};

/* Refuses a route whose device, port or GID the tenant lacks, or whose peer it may not reach. */
int screen_route(struct session *session, const struct cm_route *route, enum direction direction);

/* Asks the manager for the route of one of its identifiers, and does that. */
int screen_query_route(struct session *session, uint32_t number, enum direction direction,
		       struct cm_route *route);

/*
 * The host would choose a source from all of its addresses. For a tenant that has only some GIDs,
 * this replaces the wildcard in `source` by the one of those that is nearest to the destination.
 * It does the same where a wildcard would lose the interface of a link-local destination.
 */
int screen_choose_source(struct session *session, const union cm_address *destination,
			 union cm_address *source);

/* A route that has passed, as the tenant sees it. */
int screen_show_route(struct session *session, struct call *call, const struct cm_route *route,
		      Vb__CmRoute **answer);

/* Gives a path on the route's device the tenant's port and GID index. */
int screen_show_path(struct session *session, const struct cm_route *route,
		     struct ibv_ah_attr *path);

/* The same for those of a QP's attributes that are in `mask`. */
int screen_show_qp_attr(struct session *session, const struct cm_route *route,
			struct ibv_qp_attr *attr, int mask);

/* Before an address is resolved, which would already send packets to it. */
int screen_destination(const struct policy *policy, const union cm_address *destination);
