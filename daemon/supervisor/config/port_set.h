/* SPDX-License-Identifier: MIT */
/* Sets of the connection manager's ports. */
#pragma once

#include "daemon/supervisor/config/list.h"

#define PORT_COUNT (UINT16_MAX + 1)

/* Starts as zeroes. */
struct port_set {
	uint64_t words[PORT_COUNT / 64];
};

struct port_range {
	uint32_t first, last;
};

/* What "ports = any" allows. */
extern const struct item_list ports_unprivileged;

static inline bool port_set_has(const struct port_set *set, uint32_t port)
{
	return set->words[port / 64] >> port % 64 & 1;
}

static inline void port_set_put(struct port_set *set, uint32_t port)
{
	set->words[port / 64] |= UINT64_C(1) << port % 64;
}

static inline void port_set_remove(struct port_set *set, uint32_t port)
{
	set->words[port / 64] &= ~(UINT64_C(1) << port % 64);
}

void port_set_add(struct port_set *set, const struct item_list *ranges);
/* Takes out those of `other`, but for those of `except`, which may be NULL. */
void port_set_subtract(struct port_set *set, const struct port_set *other,
		       const struct port_set *except);

/* One of its ports within `range`, at random. 0 if it has none there. */
uint32_t port_set_pick(const struct port_set *set, struct port_range range);

/* The longest runs within `range` that it lacks: at most `most`. Returns how many. */
size_t port_set_find_gaps(const struct port_set *set, struct port_range range,
			  struct port_range *gaps, size_t most);
