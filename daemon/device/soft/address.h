/* SPDX-License-Identifier: MIT */
/* GIDs, address handles and GRHs. */
#pragma once

#include "daemon/device/soft/domain.h"
#include "daemon/device/soft/packet.h"

/* The indices of its GIDs. */
enum {
	SOFT_GID_V1,
	SOFT_GID_V2,
	SOFT_GID_EMPTY,
	SOFT_GID_IPV4,
	SOFT_GIDS,
};

/* Where an address vector leads. */
struct soft_path {
	struct soft_route route;
	/* Whether its GID is the device's. */
	bool reachable;
};

struct soft_ah {
	struct ibv_ah ibv;
	struct soft_path path;
	/* With SOFT_GID_OF_GROUP. */
	union ibv_gid group;
};

static inline struct soft_ah *soft_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct soft_ah, ibv);
}

/* These need no lock. `device` is a GUID. */
union ibv_gid soft_gid(__be64 device, unsigned int index);
bool soft_address_is_valid(const struct ibv_ah_attr *attr);
struct soft_path soft_path_find(struct ibv_context *context, const struct ibv_ah_attr *attr);
bool soft_route_is_valid(const struct soft_route *route);
/* What ConnectX puts in the `sl` of a RoCE datagram's completion. UCX reads the GRH by it. */
uint8_t soft_request_headers(const struct soft_request *request);

/* Makes the GRH of a UD request. */
void soft_grh_build(struct ibv_context *context, const struct soft_request *request,
		    struct ibv_grh *grh);

ssize_t soft_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags);
struct ibv_ah *soft_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int soft_destroy_ah(struct ibv_ah *ah);
