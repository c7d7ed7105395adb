/* SPDX-License-Identifier: MIT */
/* The kinds of RDMA device, by their enum ibv_node_type. */
#pragma once

#include <infiniband/verbs.h>

#include "base/macro.h"

struct node_type {
	/* As sysfs has it. */
	const char *name;
	enum ibv_transport_type transport;
	/* Why verbsd does not offer such a device, or NULL if it does. */
	const char *drawback;
};

static inline const struct node_type *node_type_of(int type)
{
	static const char only_management[] =
		"it takes only management packets, which verbsd does not carry";
	static const char only_raw[] = "it has no RC, UC or UD queue pairs";
	static const struct node_type types[] = {
		{ "<unknown>", IBV_TRANSPORT_UNKNOWN, "verbsd does not know that kind of device" },
		[IBV_NODE_CA] = { "CA", IBV_TRANSPORT_IB },
		[IBV_NODE_SWITCH] = { "switch", IBV_TRANSPORT_IB, only_management },
		[IBV_NODE_ROUTER] = { "router", IBV_TRANSPORT_IB, only_management },
		[IBV_NODE_RNIC] = { "RNIC", IBV_TRANSPORT_IWARP },
		[IBV_NODE_USNIC] = { "usNIC", IBV_TRANSPORT_USNIC, only_raw },
		[IBV_NODE_USNIC_UDP] = { "usNIC UDP", IBV_TRANSPORT_USNIC_UDP, only_raw },
		[IBV_NODE_UNSPECIFIED] = { "unspecified", IBV_TRANSPORT_UNSPECIFIED },
	};

	return &types[(unsigned int)type < ARRAY_SIZE(types) ? type : 0];
}
