/* SPDX-License-Identifier: MIT */
/* A context of the soft device, and the device's limits. */
#pragma once

#include <errno.h>

#include "daemon/device/soft/event.h"
#include "proto/link.pb-c.h"

#define SOFT_PORT 1
#define SOFT_MAX_WR 32768
#define SOFT_MAX_SGE 32
#define SOFT_MAX_CQE (1 << 22)
#define SOFT_MIN_INLINE 64U
#define SOFT_MAX_INLINE 1024U
#define SOFT_MAX_RD_ATOMIC 128

/* It is no vendor's. Programs take 0 for a fault, and Soft-RoCE says this too. */
#define SOFT_VENDOR_ID 0xffffff

struct soft_context {
	struct ibv_device device;
	__be64 guid;
	/* It has SOFT_PROFILE_BARE. */
	bool is_bare;
	/* Bits of Vb__Link__Habit. */
	uint32_t habits;
	struct soft_events events;
	struct list in_contexts;
	bool port_is_down;
	struct soft_event port_fell, port_rose;
	/* Domains, channels and CQs. */
	unsigned int users;
	struct verbs_context verbs;
};

static inline struct soft_context *soft_context(struct ibv_context *context)
{
	return container_of(context, struct soft_context, verbs.context);
}

/* `habit` is the end of a Vb__Link__Habit's name. */
#define SOFT_HAS_HABIT(context, habit) \
	unlikely(soft_context(context)->habits &VB__LINK__HABIT__##habit)

/* How a verb that makes an object fails. `error` is positive. */
static inline void *soft_refuse(int error)
{
	errno = error;
	return NULL;
}
