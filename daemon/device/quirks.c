/* SPDX-License-Identifier: MIT */
#include "daemon/device/quirks.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macro.h"

#define RXE_VENDOR_ID 0xffffff
#define EFA_VENDOR_ID 0x1d0f
#define HNS_VENDOR_ID 0x19e5
#define MELLANOX_VENDOR_ID 0x02c9

int quirks_prepare(void)
{
	/*
	 * mlx5 would copy small messages to their SGEs with the CPU, and its loop can run on into
	 * the SGEs of earlier requests, whose addresses we no longer vouch for. This rests on
	 * reading the provider, and has not been run.
	 */
	if (setenv("MLX5_SCATTER_TO_CQE", "0", 1) < 0)
		return -errno;
	/* Otherwise the objects of a device that has been removed cannot be destroyed. */
	return setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1) < 0 ? -errno : 0;
}

static bool is_soft_roce(const struct ibv_device_attr_ex *attr, bool is_real)
{
	return is_real && attr->orig_attr.vendor_id == RXE_VENDOR_ID;
}

const char *quirks_against_odp(const struct ibv_device_attr_ex *attr, bool is_real,
			       Vb__Link__OdpMode mode)
{
	if (!(attr->odp_caps.general_caps & IBV_ODP_SUPPORT))
		return "it has no on-demand paging";
	if (mode == VB__LINK__ODP_MODE__OFF)
		return "the daemon's configuration has odp = off for it";
	/* An access at a non-zero page offset moves the wrong bytes, and completes with success. */
	if (mode != VB__LINK__ODP_MODE__NATIVE && is_soft_roce(attr, is_real))
		return "Soft-RoCE's on-demand paging corrupts data, so it is used only with odp = native";
	return NULL;
}

uint64_t quirks_max_odp_length(const struct ibv_device_attr_ex *attr, bool is_real)
{
	return is_soft_roce(attr, is_real) ? 4 * GIB - 1 : attr->orig_attr.max_mr_size;
}

bool quirks_has_lax_windows(const struct ibv_device_attr_ex *attr, bool is_real)
{
	return is_soft_roce(attr, is_real);
}

/* Only a send would tell, and a send cannot be taken back. */
bool quirks_signals_every_send(const struct ibv_device_attr_ex *attr, uint32_t habits)
{
	return attr->orig_attr.vendor_id == EFA_VENDOR_ID ||
	       (habits & VB__LINK__HABIT__SIGNALLED_ONLY);
}

bool quirks_fails_qps_itself(const struct ibv_device_attr_ex *attr, bool is_real)
{
	return !is_real || attr->orig_attr.vendor_id == MELLANOX_VENDOR_ID;
}

/* It has no doorbell for receives. */
bool quirks_leaves_receives_lying(const struct ibv_device_attr_ex *attr, bool is_real)
{
	return is_soft_roce(attr, is_real);
}

/* Its provider forgets the QP first, and a poll that then meets a completion drops its batch. */
bool quirks_cleans_cqs_unsafely(const struct ibv_device_attr_ex *attr)
{
	return attr->orig_attr.vendor_id == HNS_VENDOR_ID;
}
