/* SPDX-License-Identifier: MIT */
/* The devices that a worker can open: those that libibverbs lists, and then the soft ones. */
#pragma once

#include <stdbool.h>

#include "daemon/device/provider/ops.h"
#include "proto/link.h"
#include "proto/port_attr.h"

struct device_identity {
	char name[IBV_SYSFS_NAME_MAX];
	__be64 guid;
	int numa_node;
	/* The N of uverbsN. It is the session's own, so device_list() leaves it 0. */
	unsigned int node;
	/* IBV_NODE_RNIC is iWARP. */
	enum ibv_node_type node_type;
	bool soft;
};

struct device {
	struct device_identity identity;
	const struct device_ops *ops;
	struct ibv_context *verbs;
	struct ibv_device_attr attr;
	/* Both are 0 if its completions have no timestamps. */
	uint64_t timestamp_mask, clock_khz;
	/* The on-demand paging that is trusted. Without any, zeroes, and `no_odp` says why. */
	struct ibv_odp_caps odp;
	const char *no_odp;
	uint64_t max_odp_length;
	bool has_lax_windows;
	/* It refuses a send that is not signalled. */
	bool signals_every_send;
	/* See quirks.h. */
	bool fails_qps_itself, leaves_receives_lying, cleans_cqs_unsafely;
};

/* Returns how many there are that verbsd can serve. The caller frees the list, which has no NUMA
 * nodes yet. */
int device_list(const Vb__Link__Policy *policy, struct device_identity **list);

void device_find_numa_node(struct device_identity *identity);

bool device_is_real(const Vb__Link__Policy *policy, const char *name);

/* -ENODEV if there is none of that name. */
int device_open(const Vb__Link__Policy *policy, const char *name, struct device *device);

/* Harmless on zeroes. */
void device_close(struct device *device);

/* As ibv_query_port(). */
int device_query_port(const struct device *device, uint8_t port, union port_attr *attr);

bool device_port_is_active(const struct device *device, uint8_t port);

static inline bool device_is_iwarp(const struct device *device)
{
	return device->identity.node_type == IBV_NODE_RNIC;
}

/* What a verb that returned NULL or -1 has left in errno, as a positive number. */
static inline int verb_errno(void)
{
	return errno > 0 ? errno : EIO;
}
