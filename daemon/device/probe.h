/* SPDX-License-Identifier: MIT */
/* What a device's attributes do not say, and only trying tells. Each leaves nothing behind. */
#pragma once

#include "daemon/device/device.h"

struct probed {
	bool thread_domain;
	bool parent_domain;
	bool prefetch;
	bool data_in_order;
};

int probe_device(const struct device *device, struct probed *probed);
