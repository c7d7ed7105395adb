/* SPDX-License-Identifier: MIT */
/* Where real devices do not do what they advertise. */
#pragma once

#include "daemon/device/device.h"

/* Call it before there is a second thread. */
int quirks_prepare(void);

/* Sets the device's `odp`, `no_odp` and `max_odp_length`. */
void quirks_judge_odp(struct device *device, const struct ibv_odp_caps *advertised,
		      Vb__Link__OdpMode mode);
