/* SPDX-License-Identifier: MIT */
#include "daemon/device/quirks.h"

#include <stdlib.h>

#include "base/macro.h"

#define RXE_VENDOR_ID 0xffffff

/* Newer kernels have more, for operations that verbsd lacks. */
#define KNOWN_TRANSPORT_CAPS (2 * IBV_ODP_SUPPORT_SRQ_RECV - 1)

int quirks_prepare(void)
{
	/*
	 * mlx5 would copy small messages to their SGEs with the CPU, and its loop can run on into
	 * the SGEs of earlier requests, whose addresses we no longer vouch for.
	 */
	if (setenv("MLX5_SCATTER_TO_CQE", "0", 1) < 0)
		return -errno;
	/* Otherwise the objects of a device that has been removed cannot be destroyed. */
	return setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1) < 0 ? -errno : 0;
}

static bool is_soft_roce(const struct device *device)
{
	return !device->identity.soft && device->attr.vendor_id == RXE_VENDOR_ID;
}

static const char *reason_against_odp(const struct device *device,
				      const struct ibv_odp_caps *advertised, Vb__Link__OdpMode mode)
{
	if (!(advertised->general_caps & IBV_ODP_SUPPORT))
		return "it has no on-demand paging";
	if (mode == VB__LINK__ODP_MODE__OFF)
		return "the daemon's configuration has odp = off for it";
	/* An access at a non-zero page offset moves the wrong bytes, and completes with success. */
	if (mode != VB__LINK__ODP_MODE__NATIVE && is_soft_roce(device))
		return "Soft-RoCE's on-demand paging corrupts data, so it is used only with odp = native";
	return NULL;
}

void quirks_judge_odp(struct device *device, const struct ibv_odp_caps *advertised,
		      Vb__Link__OdpMode mode)
{
	device->no_odp = reason_against_odp(device, advertised, mode);
	if (device->no_odp)
		return;

	device->odp = *advertised;
	device->odp.general_caps &= IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	device->odp.per_transport_caps.rc_odp_caps &= KNOWN_TRANSPORT_CAPS;
	device->odp.per_transport_caps.uc_odp_caps &= KNOWN_TRANSPORT_CAPS;
	device->odp.per_transport_caps.ud_odp_caps &= KNOWN_TRANSPORT_CAPS;
	device->max_odp_length = is_soft_roce(device) ? 4 * GIB - 1 : device->attr.max_mr_size;
}
