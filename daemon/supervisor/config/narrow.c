/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/config/narrow.h"

#include <errno.h>
#include <string.h>

static bool is_inside_prefix(const struct item *item, const struct item *outer)
{
	const size_t bytes = outer->bits / 8, bits = outer->bits % 8;

	return item->bits >= outer->bits && memcmp(item->gid, outer->gid, bytes) == 0 &&
	       (bits == 0 || (item->gid[bytes] ^ outer->gid[bytes]) >> (8 - bits) == 0);
}

static bool is_inside(const struct item *item, const struct item *outer)
{
	if (item->is_prefix || outer->is_prefix)
		return item->is_prefix && outer->is_prefix && is_inside_prefix(item, outer);
	if (item_is_range(item))
		return item->first >= outer->first && item->last <= outer->last;
	return item_covers_devices(outer, item) && (!outer->first || item->first == outer->first);
}

/* The first of the list's items that `item` is inside, or NULL. */
static const struct item *find_outer(const struct item *item, const struct item_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (is_inside(item, &list->items[i]))
			return &list->items[i];
	return NULL;
}

/* A range may span several items. */
static bool is_covered(const struct item *item, const struct item_list *list)
{
	if (!item_is_range(item))
		return find_outer(item, list);
	for (uint32_t number = item->first; number <= item->last;) {
		const struct item *outer =
			find_outer(&(const struct item){ .first = number, .last = number }, list);

		if (!outer)
			return false;
		number = outer->last + 1;
	}
	return true;
}

/* The devices of `named` on the port of `ported`: "mlx5_0" and "mlx5_*:1" share "mlx5_0:1". */
static bool find_port_overlap(const struct item *named, const struct item *ported,
			      struct item *overlap)
{
	if (named->first || !item_covers_devices(ported, named))
		return false;
	*overlap = (struct item){ .first = ported->first };
	item_name_device(overlap, named->text, named->name_length);
	return true;
}

static bool find_overlap(const struct item *a, const struct item *b, struct item *overlap)
{
	if (is_inside(a, b) || is_inside(b, a)) {
		*overlap = is_inside(a, b) ? *a : *b;
		return true;
	}
	if (!item_is_range(a) || !item_is_range(b))
		return find_port_overlap(a, b, overlap) || find_port_overlap(b, a, overlap);

	*overlap = (struct item){ .first = MAX(a->first, b->first), .last = MIN(a->last, b->last) };
	item_name_range(overlap);
	return overlap->first <= overlap->last;
}

/* What does not fit is left out, which only narrows it further. */
static void add_overlaps(const struct item *item, const struct item_list *outer, size_t most,
			 struct item_list *common)
{
	struct item overlap;

	for (size_t i = 0; i < outer->count && common->count < most; i++)
		if (find_overlap(item, &outer->items[i], &overlap) && !find_outer(&overlap, common))
			common->items[common->count++] = overlap;
}

static int refuse(const char *key, const char *what, const struct tenant_config *parent,
		  struct reason *reason)
{
	return explain(
		reason, EPERM,
		"%s: tenant \"%s\" does not have %s, and a provision can only narrow its tenant; choose among its %s, or leave the key out",
		key, parent->name, what, key);
}

/* It is a word that allows less than everything, as "auto" is among GIDs. */
static bool is_limiting_word(const struct config_key *key, const struct item_list *list)
{
	return list->word > 0 && !key->is_placement;
}

static bool allows_nothing(const struct config_key *key, const struct item_list *list)
{
	return key->last_word_is_empty && !list_type_of(key->type)->words[list->word + 1];
}

/* A tenant's list, or the items that its word stands for. */
static const struct item_list *items_of(const struct tenant_config *config,
					const struct config_key *key)
{
	const struct item_list *list = tenant_config_list(config, key);

	return list->count == 0 && list->word == 0 && key->first_word_means ? key->first_word_means
									    : list;
}

/* Its list of LIDs is empty, and here that does not mean all: see firewall_check_lid(). */
static bool reaches_no_lid(const struct tenant_config *config)
{
	return config->peers.count > 0 && config->lids.count == 0;
}

/* Only the device knows which items such a word stands for, so no list can be compared with it. */
static int check_words(const struct tenant_config *config, const struct tenant_config *parent,
		       struct reason *reason)
{
	if (reaches_no_lid(parent) && config->lids.count > 0)
		return explain(
			reason, EPERM,
			"lids: tenant \"%s\" has peers and no lids, so it reaches no LID, and a provision can only narrow its tenant; give the tenant lids, or leave the key out",
			parent->name);
	config_for_each_key(key) {
		const struct item_list *list, *outer;

		if (key->kind != KEY_LIST)
			continue;
		list = tenant_config_list(config, key);
		outer = tenant_config_list(parent, key);
		if (allows_nothing(key, outer) && list->count > 0)
			return refuse(key->name, list->items[0].text, parent, reason);
		if (is_limiting_word(key, outer) && list->count > 0)
			return explain(
				reason, EPERM,
				"%s: tenant \"%s\" has \"%s\", which a list might not be within; leave the key out",
				key->name, parent->name,
				list_type_of(key->type)->words[outer->word]);
		if (is_limiting_word(key, list) && !allows_nothing(key, list) && outer->count > 0)
			return explain(
				reason, EPERM,
				"%s: tenant \"%s\" has a list, which \"%s\" might not be within; leave the key out",
				key->name, parent->name,
				list_type_of(key->type)->words[list->word]);
	}
	return 0;
}

/* The first item of `list` that `outer` lacks, or NULL. A list without items lacks none. */
static const struct item *find_uncovered(const struct item_list *list,
					 const struct item_list *outer)
{
	for (size_t i = 0; outer->count > 0 && i < list->count; i++)
		if (!is_covered(&list->items[i], outer))
			return &list->items[i];
	return NULL;
}

int narrow_check(const struct tenant_config *config, const struct tenant_config *parent,
		 struct reason *reason)
{
	config_for_each_key(key) {
		const struct item *item;

		if (key->kind != KEY_LIST)
			continue;
		item = find_uncovered(tenant_config_list(config, key), items_of(parent, key));
		if (item)
			return refuse(key->name, item->text, parent, reason);
	}
	return check_words(config, parent, reason);
}

static int narrow_list(struct tenant_config *config, const struct tenant_config *parent,
		       const struct config_key *key, struct reason *reason)
{
	const size_t most = list_type_of(key->type)->max_items;
	struct item_list *list = tenant_config_list(config, key), common = {};
	const struct item_list *outer =
		list->count > 0 ? items_of(parent, key) : tenant_config_list(parent, key);
	const struct item_list *wanted = list->count > 0 ? list : outer;

	if (is_limiting_word(key, outer))
		list->word = MAX(list->word, outer->word);
	if (outer->count == 0 || allows_nothing(key, list))
		return 0;
	common.items = calloc(MIN(most, wanted->count * outer->count), sizeof(struct item));
	if (!common.items)
		return explain_no_memory(reason);
	for (size_t i = 0; i < wanted->count; i++)
		add_overlaps(&wanted->items[i], outer, most, &common);
	free(list->items);
	*list = common;
	return common.count > 0 ? 0 : refuse(key->name, "any of these", parent, reason);
}

int narrow(struct tenant_config *config, const struct tenant_config *parent, struct reason *reason)
{
	int r = check_words(config, parent, reason);

	config_for_each_key(key) {
		if (key->kind == KEY_RATE || key->kind == KEY_QUOTA)
			*tenant_config_limit(config, key) = MIN(*tenant_config_limit(config, key),
								*tenant_config_limit(parent, key));
		else if (key->kind == KEY_LIST && r == 0)
			r = narrow_list(config, parent, key, reason);
	}
	return r;
}

static bool list_may_take_away(const struct item_list *old, const struct item_list *now)
{
	return now->word > old->word || (old->count == 0 && now->count > 0) ||
	       find_uncovered(old, now);
}

bool narrow_may_take_away(const struct tenant_config *old, const struct tenant_config *now)
{
	if (reaches_no_lid(now) && !reaches_no_lid(old))
		return true;
	config_for_each_key(key) {
		if (key->kind == KEY_RATE &&
		    *tenant_config_limit(now, key) < *tenant_config_limit(old, key))
			return true;
		if (key->kind == KEY_LIST && !key->is_placement &&
		    list_may_take_away(items_of(old, key), items_of(now, key)))
			return true;
	}
	return false;
}

static bool is_within(const struct config_key *key, const struct item_list *list,
		      const struct item_list *outer)
{
	if (list->count > 0)
		return !is_limiting_word(key, outer) && !find_uncovered(list, outer);
	return outer->count == 0 &&
	       (key->is_placement ? list->word == outer->word : list->word >= outer->word);
}

/* Whether the items of `list` lie inside those of `outer` in the same order, if that has any. */
static bool keeps_order(const struct item_list *list, const struct item_list *outer)
{
	size_t place = 0;

	for (size_t i = 0; i < list->count; i++)
		while (place < outer->count && !is_inside(&list->items[i], &outer->items[place]))
			place++;
	return outer->count == 0 || place < outer->count;
}

const char *narrow_find_change_of_view(const struct tenant_config *old,
				       const struct tenant_config *now)
{
	config_for_each_key(key) {
		if (key->is_of_view &&
		    !is_within(key, tenant_config_list(now, key), tenant_config_list(old, key)))
			return key->name;
	}
	/* The order numbers the ports, and a session keeps its numbers. */
	return keeps_order(&now->devices, &old->devices) ? NULL : "devices";
}
