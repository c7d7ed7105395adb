/* SPDX-License-Identifier: MIT */
/* The soft device: a RoCE adapter made of software, which joins the sessions of one daemon. */
#pragma once

#include "daemon/device/ops.h"

enum soft_profile {
	/* Thread domains, allocators, on-demand paging and in-order data, as strict as hardware. */
	SOFT_PROFILE_FULL,
	/* None of those. */
	SOFT_PROFILE_BARE,
};

extern const struct device_ops soft_ops;

/* Takes over the socket to the supervisor's fabric. Call it once, before soft_open(). */
void soft_join(int fabric);

__be64 soft_guid(const char *name);

/* As ibv_open_device(). Contexts reach each other if they have the same name. */
struct ibv_context *soft_open(const char *name, enum soft_profile profile);
