/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/config/port_set.h"

#include "base/random.h"
#include "proto/link.h"

const struct item_list ports_unprivileged = {
	.items = &(struct item){ "1024-65535", LINK_FIRST_UNPRIVILEGED_PORT, UINT16_MAX },
	.count = 1,
};

void port_set_add(struct port_set *set, const struct item_list *ranges)
{
	for (size_t i = 0; i < ranges->count; i++) {
		const uint32_t first = ranges->items[i].first, last = ranges->items[i].last;

		for (uint32_t word = first / 64; word <= last / 64; word++)
			set->words[word] |= UINT64_MAX << (word == first / 64 ? first % 64 : 0) &
					    UINT64_MAX >> (word == last / 64 ? 63 - last % 64 : 0);
	}
}

void port_set_subtract(struct port_set *set, const struct port_set *other,
		       const struct port_set *except)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		set->words[i] &= ~other->words[i] | (except ? except->words[i] : 0);
}

uint32_t port_set_pick(const struct port_set *set, struct port_range range)
{
	uint32_t count = 0, skipped;

	for (uint32_t port = range.first; port <= range.last; port++)
		count += port_set_has(set, port);
	if (count == 0)
		return 0;
	skipped = random_below(count);
	while (!port_set_has(set, range.first) || skipped-- > 0)
		range.first++;
	return range.first;
}

static bool is_shorter(const struct port_range *a, const struct port_range *b)
{
	return a->last - a->first < b->last - b->first;
}

static void replace_shortest(struct port_range *gaps, size_t count, const struct port_range *gap)
{
	struct port_range *shortest = gaps;

	for (size_t i = 1; i < count; i++)
		if (is_shorter(&gaps[i], shortest))
			shortest = &gaps[i];
	if (is_shorter(shortest, gap))
		*shortest = *gap;
}

size_t port_set_find_gaps(const struct port_set *set, struct port_range range,
			  struct port_range *gaps, size_t most)
{
	size_t count = 0;

	for (uint32_t port = range.first; port <= range.last; port++) {
		struct port_range gap = { port };

		if (port_set_has(set, port))
			continue;
		while (port < range.last && !port_set_has(set, port + 1))
			port++;
		gap.last = port;
		if (count < most)
			gaps[count++] = gap;
		else
			replace_shortest(gaps, count, &gap);
	}
	return count;
}
