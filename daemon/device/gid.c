/* SPDX-License-Identifier: MIT */
#include "daemon/device/gid.h"

#include "base/cleanup.h"
#include "base/gid.h"

/* The kernel's answer has a 16-bit length. */
#define MAX_ENTRIES (UINT16_MAX / sizeof(struct ibv_gid_entry))

/* The kernel clears as much memory as it is offered, so the first offer is small. */
#define USUAL_ENTRIES 64

int gid_table_read(const struct device *device, uint8_t port, struct ibv_gid_entry **out)
{
	_cleanup_(freep) struct ibv_gid_entry *entries = malloc(MAX_ENTRIES * sizeof(*entries));
	ssize_t total;
	int count = 0;

	if (!entries)
		return -ENOMEM;
	total = device->ops->query_gid_table(device->verbs, entries, USUAL_ENTRIES, 0);
	if (total == -EINVAL)
		total = device->ops->query_gid_table(device->verbs, entries, MAX_ENTRIES, 0);
	if (total < 0)
		return (int)total;

	for (ssize_t i = 0; i < total; i++)
		if (entries[i].port_num == port && entries[i].gid_index <= UINT8_MAX)
			entries[count++] = entries[i];
	*out = TAKE_PTR(entries);
	return count;
}

static int merit(const struct ibv_gid_entry *entry)
{
	const uint8_t *gid = entry->gid.raw;

	/* On InfiniBand the first is the port's own, and any others are aliases. */
	if (entry->gid_type == IBV_GID_TYPE_IB)
		return 0;
	return 4 * (entry->gid_type == IBV_GID_TYPE_ROCE_V2) + 2 * !gid_is_link_local(gid) +
	       gid_is_ipv4(gid);
}

const struct ibv_gid_entry *gid_table_best(const struct ibv_gid_entry *entries, int count)
{
	const struct ibv_gid_entry *best = NULL;

	for (int i = 0; i < count; i++)
		if (!best || merit(&entries[i]) > merit(best))
			best = &entries[i];
	return best;
}
