/* SPDX-License-Identifier: MIT */
/*
 * Which devices, ports and GIDs exist for the tenant. A number is "shown" if it is the one that the
 * client uses, and "own" if it is the device's.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "proto/link.h"

/* Shown port n is own[n - 1]. */
struct port_map {
	uint8_t count;
	uint8_t own[UINT8_MAX];
	/* A reload has taken it away. It keeps its number, and is shown as down. */
	bool is_withdrawn[UINT8_MAX];
};

bool view_has_device(const Vb__Link__View *view, const char *name);
bool view_picks_ports(const Vb__Link__View *view, const char *name);

/* Leaves out those that the device, which has `n_ports`, does not have. */
void view_map_ports(const Vb__Link__View *view, const char *name, uint8_t n_ports,
		    struct port_map *map);

/* Marks those that a later view lacks. Returns whether any is left. */
bool view_withdraw_ports(const Vb__Link__View *view, const char *name, struct port_map *map);

/* 0 if it is hidden. */
uint8_t port_map_shown(const struct port_map *map, uint32_t own);

/* Keeps those of a port's entries that are shown, in the order that they are. Returns how many. */
int view_select_gids(const Vb__Link__View *view, struct ibv_gid_entry *entries, int count);

/* The shown index of entry `i` of such a selection. */
uint32_t view_gid_index(const Vb__Link__View *view, const struct ibv_gid_entry *selection, int i);

bool prefixes_contain(Vb__Link__Prefix *const *prefixes, size_t count, const union ibv_gid *gid);
bool ranges_contain(Vb__Link__Range *const *ranges, size_t count, uint32_t number);
bool numbers_contain(const uint32_t *numbers, size_t count, uint32_t number);
