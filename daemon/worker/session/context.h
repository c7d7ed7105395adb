/* SPDX-License-Identifier: MIT */
/* An open device. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/device/probe.h"
#include "daemon/worker/policy/view.h"
#include "daemon/worker/session/keys.h"
#include "daemon/worker/session/object.h"
#include "daemon/worker/session/outbox.h"

struct context {
	struct object object;
	struct device device;
	/* Its device has gone: see device_loss.h. */
	bool is_lost;
	/* It has been found gone in the middle of a request, and is still to be lost. */
	bool is_doomed;
	/* It is lost because a reload took it away. */
	bool is_withdrawn;
	struct port_map ports;
	/* The device's attributes, within verbsd's limits and the tenant's. */
	struct ibv_device_attr offered;
	/* Serves what is outside thread domains. */
	struct poller *poller;
	struct key_table keys;
	/* Of struct qp, by number. Only the main thread uses it. */
	void *qps;
	/* Of struct mw, by index. As `keys`, it changes only while the pollers are paused. */
	void *windows;
	/* The binds and local invalidations that the device has: see datapath/window.h. */
	struct list window_works;

	/* MRs through which data may come out of order. */
	uint32_t unordered_mrs;
	bool is_probed;
	struct probed probed;
	/* False until the first solicited arming has found that out. */
	bool has_solicited_events;

	struct outbox events;
	struct event *device_events;
};

static inline const char *context_name(const struct context *context)
{
	return context->device.identity.name;
}

static inline const struct policy *policy_of(const struct context *context)
{
	return &context->object.session->policy;
}

static inline const struct device_ops *ops_of(const struct object *object)
{
	return object->context->device.ops;
}

/* The refusal for a verb that failed with `error`. `what` is "create a QP" or the like. */
int context_refuse(const struct context *context, int error, const char *what);

/* Makes one of the device's descriptors non-blocking. */
int context_unblock(const struct context *context, int fd);

/* The device's own number of a port that port_query() has accepted. */
static inline uint8_t port_own(const struct context *context, uint32_t shown)
{
	return context->ports.own[shown - 1];
}

/* From any thread. `handle` and `port` may be 0. */
void context_post_event(struct context *context, enum ibv_event_type type, uint32_t handle,
			uint32_t port);
