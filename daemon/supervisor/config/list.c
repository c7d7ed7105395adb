/* SPDX-License-Identifier: MIT */
/* The lists that make up a tenant's view and reach. */
#include "daemon/supervisor/config/list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/supervisor/config/item.h"

struct list_kind {
	int (*parse)(const char *text, struct item *item, struct reason *advice);
	size_t most;
	/* What may stand in place of a list. The first is the default. */
	const char *words[2];
};

static bool means_everything(const char *word)
{
	return strcasecmp(word, "all") == 0 || strcasecmp(word, "any") == 0 ||
	       strcmp(word, "*") == 0;
}

/* Returns its index, or -1. */
static int find_word(const struct list_kind *kind, const char *text)
{
	for (int i = 0; i < (int)ARRAY_SIZE(kind->words) && kind->words[i]; i++)
		if (strcasecmp(text, kind->words[i]) == 0 ||
		    (means_everything(text) && means_everything(kind->words[i])))
			return i;
	return -1;
}

static bool has_item(const struct item_list *list, const struct item *item)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcasecmp(list->items[i].text, item->text) == 0)
			return true;
	return false;
}

/* A worker takes a device's ports from the first name or pattern that it matches. */
static bool disagree_on_ports(const struct item *a, const struct item *b)
{
	if (item_is_same_device(a, b))
		return !a->first || !b->first;
	return (item_covers_devices(a, b) || item_covers_devices(b, a)) && (a->first || b->first);
}

static int add_item(const struct list_kind *kind, struct item_list *list, const struct item *item,
		    struct reason *reason)
{
	struct item *items;

	if (has_item(list, item))
		return 0;
	for (size_t i = 0; i < list->count; i++) {
		const struct item *other = &list->items[i];

		if (disagree_on_ports(other, item))
			return explain(
				reason, EINVAL,
				"%s and %s overlap; name each device in one way, whole or by its ports",
				other->text, item->text);
	}
	if (list->count == kind->most)
		return explain(reason, E2BIG, "there are more than %zu items; merge or remove some",
			       kind->most);

	items = reallocarray(list->items, list->count + 1, sizeof(*items));
	if (!items)
		return explain_no_memory(reason);
	items[list->count++] = *item;
	list->items = items;
	return 0;
}

static int parse_item(const struct list_kind *kind, const char *text, struct item_list *list,
		      struct reason *reason)
{
	struct item item = {};

	if (kind->parse(text, &item, reason) < 0)
		return explain(reason, EINVAL, "cannot take \"%.80s\"; %s; or write %s%s%s", text,
			       reason->text, kind->words[0], kind->words[1] ? " or " : "",
			       kind->words[1] ?: "");
	return add_item(kind, list, &item, reason);
}

/* "192.0.2.0 255.255.255.0" is a network to ifconfig and to routers, and not two hosts. */
static bool has_loose_netmask(const char *text)
{
	for (const char *at = text; (at = strpbrk(at, " \t")); at++)
		if (at > text && isdigit((unsigned char)at[-1]) &&
		    strncmp(at + strspn(at, " \t"), "255.", 4) == 0)
			return true;
	return false;
}

/* An empty list could mean none or all, so it is an error. */
static int parse_list(const struct value_type *type, char *text, void *field, struct reason *reason)
{
	const struct list_kind *kind = type->data;
	struct item_list *list = field;
	size_t n_parts = 0;
	int word = -1, r = 0;

	if (has_loose_netmask(text))
		return explain(
			reason, EINVAL,
			"a netmask stands apart from its address; join them with \"/\", as in 192.0.2.0/255.255.255.0");
	list->count = 0;
	text = value_unbracket(text);
	for (const char *part; r == 0 && (part = value_next_item(&text)); n_parts++)
		if (find_word(kind, part) >= 0)
			word = find_word(kind, part);
		else
			r = parse_item(kind, part, list, reason);
	if (r < 0)
		return r;

	if (n_parts == 0)
		return explain(reason, EINVAL, "the value is empty; write a list, or %s",
			       kind->words[0]);
	if (word >= 0 && n_parts > 1)
		return explain(reason, EINVAL,
			       "\"%s\" cannot be in a list; write it alone, or not at all",
			       kind->words[word]);
	list->word = (unsigned int)MAX(word, 0);
	return 0;
}

/* Any word could name a device, but those of a sentence are not like "mlx5_0" or "rxe*". */
static bool is_like_a_device(const struct item *item)
{
	return islower((unsigned char)*item->text) && !strchr(item->text, '-') &&
	       strpbrk(item_device_name(item).text, "0123456789*");
}

static int is_more_items(const struct value_type *type, char *text, const void *field,
			 struct reason *reason)
{
	const struct list_kind *kind = type->data;
	const struct item_list *list = field;
	bool has_news = false;

	for (const char *part; (part = value_next_item(&text));) {
		struct item item = {};

		/* A prefix with the wrong length is still meant as one. */
		if ((kind->parse(part, &item, reason) < 0 && !item.is_prefix) ||
		    (item.name_length > 0 && !is_like_a_device(&item)))
			return 0;
		has_news |= !has_item(list, &item);
	}
	/* No item can follow a word such as "any". */
	return has_news && list->count > 0;
}

size_t item_list_texts(const struct value_type *type, const struct item_list *list,
		       char *texts[LIST_MAX_PEERS])
{
	const struct list_kind *kind = type->data;

	texts[0] = (char *)kind->words[list->word];
	for (size_t i = 0; i < list->count; i++)
		texts[i] = list->items[i].text;
	return MAX(list->count, 1);
}

static void print_list(const struct value_type *type, const char *key, const void *field,
		       FILE *stream)
{
	char *texts[LIST_MAX_PEERS];
	const size_t count = item_list_texts(type, field, texts);

	fprintf(stream, "%s = %s", key, texts[0]);
	for (size_t i = 1; i < count; i++)
		fprintf(stream, ", %s", texts[i]);
	fputc('\n', stream);
}

bool value_is_item_list(const struct value_type *type)
{
	return type->parse == parse_list;
}

#define LIST_OF(...)                                                                            \
	{                                                                                       \
		parse_list, print_list, &(const struct list_kind){ __VA_ARGS__ }, is_more_items \
	}

const struct value_type value_devices = LIST_OF(item_parse_device, LIST_MAX_ITEMS, { "all" });
const struct value_type value_gids =
	LIST_OF(item_parse_gid, LIST_MAX_ITEMS, { "all", [GID_AUTO] = "auto" });
const struct value_type value_cpus =
	LIST_OF(item_parse_cpus, LIST_MAX_ITEMS, { "auto", [CPUS_ANY] = "any" });
const struct value_type value_peers = LIST_OF(item_parse_prefix, LIST_MAX_PEERS, { "any" });
const struct value_type value_pkeys = LIST_OF(item_parse_pkey, LIST_MAX_ITEMS, { "any" });
const struct value_type value_service_levels =
	LIST_OF(item_parse_service_levels, LIST_MAX_ITEMS, { "any" });
const struct value_type value_traffic_classes =
	LIST_OF(item_parse_traffic_classes, LIST_MAX_ITEMS, { "any" });
