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

/* -EOPNOTSUPP if its CQs cannot be armed for solicited completions. `channel` is any of its own. */
int probe_solicited_events(const struct device *device, struct ibv_comp_channel *channel);
