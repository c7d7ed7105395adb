/* SPDX-License-Identifier: MIT */
/* The devices that a session can choose from. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/worker/policy/view.h"
#include "daemon/worker/session/call.h"
#include "daemon/worker/session/context.h"

/* For a worker that Landlock does not confine. They are listed, and refused with that reason. */
void catalog_refuse_real_devices(void);

/* Returns how many the session has. The caller frees the list. */
int catalog_list(const struct session *session, struct device_identity **devices);

/* Opens the device with this name or, for NULL, the first that has an active port. */
int catalog_open(const struct session *session, const char *name, struct device *device,
		 struct port_map *ports);

/* A device to ask things of, for one request. It starts as zeroes. */
struct borrowed {
	/* One that the session has open, or else `own`, which is not charged. */
	const struct context *context;
	struct context own;
};

int catalog_borrow(struct session *session, const char *name, struct borrowed *device);
void catalog_give_back(struct borrowed *device);

Vb__Device *device_to_wire(struct call *call, const struct device_identity *identity);

handler_fn on_list_devices;
