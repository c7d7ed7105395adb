/* SPDX-License-Identifier: MIT */
/* The link between the supervisor and a worker: see link.proto. */
#pragma once

#include <assert.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/device_name.h"
#include "proto/fault.h"
#include "proto/link.pb-c.h"
#include "proto/resource.h"

/* Version 1 has no Aim, and its workers take nothing back when a Policy narrows. */
#define LINK_VERSION 2

/* Where a worker finds its end. */
#define LINK_FD 3

/* A QP's path and its alternate path. */
#define LINK_MAX_ROUTES 2

/* The most objects in an Inventory. */
#define LINK_INVENTORY_OBJECTS 256

/* The kernel lets only a process with CAP_NET_BIND_SERVICE bind a lower port. */
#define LINK_FIRST_UNPRIVILEGED_PORT 1024

/* The files that an Open may name. No "*" here matches a slash or "..". */
#define LINK_NODES "/dev/infiniband/"
#define LINK_DEVICES "/sys/class/infiniband/"

/* What an Open names for the opener, and how long that has to answer. */
#define LINK_OPENER "opener"
#define LINK_OPENER_SECONDS 8

static inline bool link_is_device_node(const char *path)
{
	return fnmatch(LINK_NODES "uverbs*", path, FNM_PATHNAME) == 0;
}

static inline bool link_is_device_attribute(const char *path)
{
	const int flags = FNM_PATHNAME | FNM_PERIOD;

	return fnmatch(LINK_DEVICES "?*/device/numa_node", path, flags) == 0 ||
	       fnmatch(LINK_DEVICES "?*/fw_ver", path, flags) == 0 ||
	       fnmatch(LINK_DEVICES "?*/ports/?*/pkeys/?*", path, flags) == 0;
}

/* What a policy says of a device. For one that it does not declare, those are the defaults. */
static inline const Vb__Link__DeviceSettings *link_device_settings(const Vb__Link__Policy *policy,
								   const char *name)
{
	static const Vb__Link__DeviceSettings defaults = VB__LINK__DEVICE_SETTINGS__INIT;

	for (size_t i = 0; i < policy->n_devices; i++)
		if (strcasecmp(policy->devices[i]->name, name) == 0)
			return policy->devices[i];
	return &defaults;
}

/* What a view shows of a device, or NULL. A view that lists no device shows each of them whole. */
static inline const Vb__Link__DeviceView *link_device_view(const Vb__Link__View *view,
							   const char *name)
{
	static const Vb__Link__DeviceView whole = VB__LINK__DEVICE_VIEW__INIT;

	for (size_t i = 0; i < view->n_devices; i++)
		if (device_name_matches(view->devices[i]->name, name))
			return view->devices[i];
	return view->n_devices == 0 ? &whole : NULL;
}

/* Each of the structs below starts a memfd of this size, which starts as zeroes. */
#define LINK_PAGE_BYTES 4096

/*
 * Shared by the workers of a tenant. For each Vb__Rate, the CLOCK_MONOTONIC time up to which it has
 * been spent. The supervisor zeroes a clock whose rate changes, before it sends the new Policy.
 */
struct rate_clocks {
	_Atomic uint64_t spent_until[RATE_COUNT];
};

/* How much unused time a tenant can save up. It makes up for late wake-ups. */
#define RATE_BURST_NS (20 * NSEC_PER_MSEC)

/* A request, or a new session, that would have to wait longer than this is refused. */
#define RATE_LONGEST_WAIT_NS NSEC_PER_SEC

/* What a session has moved. Its worker adds, and the supervisor reads, also after its exit. */
struct traffic {
	/* Sends, writes, reads and atomics that it started, and their bytes. */
	_Atomic uint64_t sent_messages, sent_bytes;
	/* Receives that completed. What peers read and write is not seen. */
	_Atomic uint64_t received_messages, received_bytes;
};

/*
 * What a session is still charged and no longer uses, indexed by Vb__Resource. Its worker adds a
 * refund here, and takes a charge from here, in place of a Hold. The supervisor takes it all before
 * it refuses a charge or reports any use, so nobody can tell it from a refund.
 */
struct surplus {
	_Atomic uint64_t of[RESOURCE_COUNT];
};

/* What a session does through the connection manager. Its worker writes these. */
struct cm_counts {
	/* What it has now. */
	_Atomic uint64_t listeners, connections;
	/* The connection requests that the worker has rejected without telling its client. */
	_Atomic uint64_t rejected;
};

struct session_page {
	struct traffic traffic;
	struct surplus surplus;
	/* The surplus grows with each new resource, and that must not move these. */
	_Alignas(512) struct cm_counts cm;
};

/*
 * Shared by the workers that a counted fault is aimed at. The low half of a word is how many
 * failures are left. The high half comes from the fault's id, since a slot is used again.
 */
struct fault_counts {
	_Atomic uint64_t slots[FAULTS_MAX];
};

static inline uint64_t fault_count_word(uint64_t id, uint32_t left)
{
	return id << 32 | left;
}

static_assert(sizeof(struct rate_clocks) == 24 && sizeof(struct traffic) == 32, "link layout");
static_assert(offsetof(struct session_page, cm) == 512, "link layout");
