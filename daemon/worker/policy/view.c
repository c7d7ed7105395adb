/* SPDX-License-Identifier: MIT */
#include "daemon/worker/policy/view.h"

#include <string.h>

#include "daemon/device/gid.h"

bool ranges_contain(Vb__Link__Range *const *ranges, size_t count, uint32_t number)
{
	for (size_t i = 0; i < count; i++)
		if (number >= ranges[i]->first && number <= ranges[i]->last)
			return true;
	return false;
}

bool numbers_contain(const uint32_t *numbers, size_t count, uint32_t number)
{
	for (size_t i = 0; i < count; i++)
		if (numbers[i] == number)
			return true;
	return false;
}

static bool prefix_contains(const Vb__Link__Prefix *prefix, const union ibv_gid *gid)
{
	const size_t bytes = prefix->bits / 8, bits = prefix->bits % 8;

	if (prefix->gid.len != sizeof(gid->raw) || prefix->bits > 8 * sizeof(gid->raw))
		return false;
	return memcmp(prefix->gid.data, gid->raw, bytes) == 0 &&
	       (bits == 0 || (prefix->gid.data[bytes] ^ gid->raw[bytes]) >> (8 - bits) == 0);
}

bool prefixes_contain(Vb__Link__Prefix *const *prefixes, size_t count, const union ibv_gid *gid)
{
	for (size_t i = 0; i < count; i++)
		if (prefix_contains(prefixes[i], gid))
			return true;
	return false;
}

bool view_has_device(const Vb__Link__View *view, const char *name)
{
	return link_device_view(view, name) != NULL;
}

bool view_picks_ports(const Vb__Link__View *view, const char *name)
{
	const Vb__Link__DeviceView *device = link_device_view(view, name);

	return device && device->n_ports > 0;
}

void view_map_ports(const Vb__Link__View *view, const char *name, uint8_t n_ports,
		    struct port_map *map)
{
	const Vb__Link__DeviceView *device = link_device_view(view, name);
	const size_t candidates = !device ? 0 : device->n_ports ? device->n_ports : n_ports;

	*map = (struct port_map){};
	for (size_t i = 0; i < candidates; i++) {
		const uint32_t own = device->n_ports ? device->ports[i] : (uint32_t)i + 1;

		if (own >= 1 && own <= n_ports && !port_map_shown(map, own))
			map->own[map->count++] = (uint8_t)own;
	}
}

bool view_withdraw_ports(const Vb__Link__View *view, const char *name, struct port_map *map)
{
	struct port_map granted;
	bool is_any_left = false;

	view_map_ports(view, name, UINT8_MAX, &granted);
	for (size_t i = 0; i < map->count; i++) {
		map->is_withdrawn[i] = !port_map_shown(&granted, map->own[i]);
		is_any_left |= !map->is_withdrawn[i];
	}
	return is_any_left;
}

uint8_t port_map_shown(const struct port_map *map, uint32_t own)
{
	for (size_t i = 0; i < map->count; i++)
		if (map->own[i] == own)
			return (uint8_t)(i + 1);
	return 0;
}

static int keep_listed(const Vb__Link__View *view, struct ibv_gid_entry *entries, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (numbers_contain(view->gid_indices, view->n_gid_indices, entries[i].gid_index) ||
		    prefixes_contain(view->gid_prefixes, view->n_gid_prefixes, &entries[i].gid))
			entries[kept++] = entries[i];
	return kept;
}

int view_select_gids(const Vb__Link__View *view, struct ibv_gid_entry *entries, int count)
{
	const struct ibv_gid_entry *found;
	struct ibv_gid_entry best;

	if (view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL)
		return count;
	if (view->gids != VB__LINK__VIEW__GIDS__GIDS_AUTO)
		count = keep_listed(view, entries, count);

	found = gid_table_best(entries, count);
	if (!found)
		return 0;
	best = *found;
	memmove(entries + 1, entries, (size_t)(found - entries) * sizeof(*entries));
	entries[0] = best;
	return view->gids == VB__LINK__VIEW__GIDS__GIDS_AUTO ? 1 : count;
}

uint32_t view_gid_index(const Vb__Link__View *view, const struct ibv_gid_entry *selection, int i)
{
	return view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL ? selection[i].gid_index : (uint32_t)i;
}
