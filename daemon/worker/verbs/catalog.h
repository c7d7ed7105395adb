/* SPDX-License-Identifier: MIT */
/* The devices that a session can choose from. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/worker/call.h"
#include "daemon/worker/tenant/view.h"

/* Opens the device with this name or, for NULL, the first that has an active port. */
int catalog_open(const struct session *session, const char *name, struct device *device,
		 struct port_map *ports);

Vb__Device *catalog_describe(struct call *call, const struct device_identity *identity);
