/* SPDX-License-Identifier: MIT */
#include "daemon/device/gid.h"

#include <string.h>

#include "base/cleanup.h"

/* The kernel's answer has a 16-bit length. */
#define MAX_ENTRIES (UINT16_MAX / sizeof(struct ibv_gid_entry))

int gid_table_read(const struct device *device, uint8_t port, struct ibv_gid_entry **out)
{
	_cleanup_(freep) struct ibv_gid_entry *entries = malloc(MAX_ENTRIES * sizeof(*entries));
	ssize_t total;
	int count = 0;

	if (!entries)
		return -ENOMEM;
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
	static const uint8_t ipv4_prefix[12] = { [10] = 0xff, [11] = 0xff };
	const uint8_t *raw = entry->gid.raw;
	const bool ipv4 = memcmp(raw, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
	const bool link_local =
		ipv4 ? raw[12] == 169 && raw[13] == 254 : raw[0] == 0xfe && (raw[1] & 0xc0) == 0x80;

	/* On InfiniBand the first is the port's own, and any others are aliases. */
	if (entry->gid_type == IBV_GID_TYPE_IB)
		return 0;
	return 4 * (entry->gid_type == IBV_GID_TYPE_ROCE_V2) + 2 * !link_local + ipv4;
}

const struct ibv_gid_entry *gid_table_best(const struct ibv_gid_entry *entries, int count)
{
	const struct ibv_gid_entry *best = NULL;

	for (int i = 0; i < count; i++)
		if (!best || merit(&entries[i]) > merit(best))
			best = &entries[i];
	return best;
}
