/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/config/list.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/device_name.h"
#include "base/gid.h"
#include "base/text.h"

#define DIGITS "0123456789"

#define GID_BITS 128
#define IPV4_BITS 32
#define MAPPED_BITS (8 * GID_IPV4_OFFSET)

#define MAX_PORT 255
#define PKEY_MEMBERSHIP 0x8000

static bool is_hexadecimal(const char *text)
{
	return strncasecmp(text, "0x", 2) == 0;
}

/* Returns what follows the number, or NULL. A leading 0 does not mean octal. */
static const char *take_number(const char *text, uint32_t most, uint32_t *number)
{
	char *rest;
	const unsigned long value = strtoul(text, &rest, is_hexadecimal(text) ? 16 : 10);

	*number = (uint32_t)value;
	return isdigit((unsigned char)*text) && value <= most ? rest : NULL;
}

static bool is_number(const char *text, uint32_t most, uint32_t *number)
{
	const char *rest = take_number(text, most, number);

	return rest && !*rest;
}

void item_name_range(struct item *item)
{
	if (item->first == item->last)
		snprintf(item->text, sizeof(item->text), "%u", item->first);
	else
		snprintf(item->text, sizeof(item->text), "%u-%u", item->first, item->last);
}

int item_parse_range(const struct list_type *type, const char *text, struct item *item,
		     struct reason *advice)
{
	const char *rest = take_number(text, type->highest, &item->first);

	item->last = item->first;
	if (rest && *rest == '-')
		rest = take_number(rest + 1, type->highest, &item->last);
	if (!rest || *rest || item->last < item->first)
		return explain(advice, EINVAL,
			       "write numbers from 0 to %u, or ranges with no blanks, such as 0-3",
			       type->highest);
	item_name_range(item);
	return 0;
}

int item_parse_cpus(const struct list_type *type, const char *text, struct item *item,
		    struct reason *advice)
{
	/* taskset and sysfs write masks so. */
	if (strpbrk(text, "xX") || (*text == '0' && strspn(text, DIGITS) >= 4))
		return explain(
			advice, EINVAL,
			"that is a mask, so write the CPUs' numbers in decimal, such as 0-7 for 0xff");
	return item_parse_range(type, text, item, advice);
}

/* Firewalls write a range with ":" or "..". */
int item_parse_ports(const struct list_type *type, const char *text, struct item *item,
		     struct reason *advice)
{
	const char *rest = take_number(text, type->highest, &item->first);

	item->last = item->first;
	if (rest && (*rest == '-' || *rest == ':'))
		rest = take_number(rest + 1, type->highest, &item->last);
	else if (rest && strncmp(rest, "..", 2) == 0)
		rest = take_number(rest + 2, type->highest, &item->last);
	if (!rest || *rest || item->first == 0 || item->last < item->first)
		return explain(
			advice, EINVAL,
			"write the ports that it may listen on, from 1 to %u, as numbers or rising ranges with no address or protocol, such as 4420, 7000-7099",
			type->highest);
	item_name_range(item);
	return 0;
}

/* Some tools print a P_Key in hexadecimal without its 0x, and some in decimal. */
int item_parse_pkey(_unused_ const struct list_type *type, const char *text, struct item *item,
		    struct reason *advice)
{
	uint32_t pkey;

	if (!is_hexadecimal(text) || !is_number(text, UINT16_MAX, &pkey) ||
	    !(pkey & ~PKEY_MEMBERSHIP))
		return explain(advice, EINVAL,
			       "write P_Keys in hexadecimal with their 0x, from 0x0001 to 0xffff");
	item->first = item->last = pkey & ~PKEY_MEMBERSHIP;
	snprintf(item->text, sizeof(item->text), "0x%04x", item->first);
	return 0;
}

struct item_name item_device_name(const struct item *item)
{
	struct item_name name;

	snprintf(name.text, sizeof(name.text), "%.*s", (int)item->name_length, item->text);
	return name;
}

void item_name_device(struct item *item, const char *name, size_t length)
{
	item->name_length = length;
	if (item->first)
		snprintf(item->text, sizeof(item->text), "%.*s:%u", (int)length, name, item->first);
	else
		snprintf(item->text, sizeof(item->text), "%.*s", (int)length, name);
}

/* With "*" only at their ends, two patterns have nothing in common or one holds the other. */
static bool is_name_or_pattern(const char *text, size_t length)
{
	if (length == 0 || length >= TEXT_NAME_SIZE)
		return false;
	if (text[length - 1] != '*')
		return text_is_name(text, length);
	return length == 1 || text_is_name(text, length - 1);
}

int item_parse_device(const struct list_type *type, const char *text, struct item *item,
		      struct reason *advice)
{
	const size_t length = strcspn(text, ":");

	/* An indented "peers 192.0.2.7" continues the list, and each word would pass for a name. */
	if (type->is_key(text, length))
		return explain(advice, EINVAL, "that is a key, so put \"=\" after it");
	/* "mlx5_0:1,2" does not name a device "2". */
	if (!is_name_or_pattern(text, length) || !text[strspn(text, DIGITS)] ||
	    (text[length] &&
	     (!is_number(text + length + 1, MAX_PORT, &item->first) || !item->first)))
		return explain(
			advice, EINVAL,
			"write a name for a whole device, the start of names with * at its end, or NAME:PORT for each port from 1 to %d, such as rxe0, mlx5_*, hfi1_0:1, hfi1_0:2",
			MAX_PORT);

	item_name_device(item, text, length);
	return 0;
}

bool item_is_same_device(const struct item *a, const struct item *b)
{
	return a->name_length > 0 && a->name_length == b->name_length &&
	       strncasecmp(a->text, b->text, a->name_length) == 0;
}

bool item_covers_devices(const struct item *outer, const struct item *item)
{
	return outer->name_length > 0 && item->name_length > 0 &&
	       device_name_matches(item_device_name(outer).text, item_device_name(item).text);
}

static void name_prefix(struct item *item)
{
	const bool is_ipv4 = gid_is_ipv4(item->gid);
	char address[INET6_ADDRSTRLEN];

	gid_format(item->gid, address);
	if (item->bits == GID_BITS)
		snprintf(item->text, sizeof(item->text), "%s", address);
	else
		snprintf(item->text, sizeof(item->text), "%s/%u", address,
			 item->bits - (is_ipv4 ? MAPPED_BITS : 0));
}

/* Returns how many bits the address has as it was written, or 0. */
static uint32_t parse_address(const char *text, size_t length, uint8_t gid[16])
{
	char address[INET6_ADDRSTRLEN] = "";
	int family;

	if (length >= sizeof(address))
		return 0;
	memcpy(address, text, length);
	family = gid_parse(gid, address);
	return family == AF_INET6 ? GID_BITS : family == AF_INET ? IPV4_BITS : 0;
}

/* Returns whether any was set. */
static bool clear_host_bits(struct item *item)
{
	bool was_set = false;

	for (uint32_t bit = item->bits; bit < GID_BITS; bit++) {
		const uint8_t mask = 0x80 >> (bit % 8);

		was_set |= item->gid[bit / 8] & mask;
		item->gid[bit / 8] &= (uint8_t)~mask;
	}
	return was_set;
}

/* A count of bits, or for IPv4 a netmask. */
static bool is_prefix_length(const char *text, uint32_t width, uint32_t *bits)
{
	struct in_addr mask;
	uint32_t host_part;

	if (width != IPV4_BITS || inet_pton(AF_INET, text, &mask) != 1)
		return is_number(text, width, bits);
	host_part = ~ntohl(mask.s_addr);
	*bits = IPV4_BITS - (uint32_t)__builtin_popcount(host_part);
	/* 0.0.0.0 is everything as a netmask, and one host as an access list's wildcard. */
	return (host_part & (host_part + 1)) == 0 && *bits > 0;
}

/* "::ffff:192.0.2.0/24" counts its bits as for IPv4, and would cover every IPv4 address. */
static int refuse_short_mapped(struct item *item, uint32_t bits, struct reason *advice)
{
	item->bits = bits <= IPV4_BITS ? MAPPED_BITS + bits : GID_BITS;
	clear_host_bits(item);
	name_prefix(item);
	return explain(advice, EINVAL, "after ::ffff: a length counts %d bits more, so write %s%s",
		       MAPPED_BITS, item->text,
		       bits <= IPV4_BITS ? "" : " and a length of at most 32");
}

static int parse_prefix(const char *text, struct item *item, struct reason *advice)
{
	const size_t length = strcspn(text, "/");
	const uint32_t width = parse_address(text, length, item->gid);
	uint32_t bits = width;
	bool had_host_bits;

	if (width == 0 || (text[length] && !is_prefix_length(text + length + 1, width, &bits)))
		return explain(
			advice, EINVAL,
			"write addresses or prefixes with no port or interface, and commas between them, such as 192.0.2.7, 192.0.2.0/24 or fd00::/8");
	item->is_prefix = true;
	item->bits = GID_BITS - width + bits;
	if (gid_is_ipv4(item->gid) && item->bits < MAPPED_BITS)
		return refuse_short_mapped(item, bits, advice);
	had_host_bits = clear_host_bits(item);
	name_prefix(item);
	if (had_host_bits)
		return explain(advice, EINVAL, "write %s for the network, or %.*s for the host",
			       item->text, (int)length, text);
	return 0;
}

/* As in a URL, an address may be in square brackets: "[fd00::1]", "[fd00::]/8", "[fd00::/8]". */
int item_parse_prefix(_unused_ const struct list_type *type, const char *text, struct item *item,
		      struct reason *advice)
{
	const char *end = strchr(text, ']');
	char bare[sizeof(item->text)];

	if (*text != '[' || !end || (end[1] && end[1] != '/') || strlen(text) >= sizeof(bare))
		return parse_prefix(text, item, advice);
	snprintf(bare, sizeof(bare), "%.*s%s", (int)(end - text - 1), text + 1, end + 1);
	return parse_prefix(bare, item, advice);
}

int item_parse_gid(const struct list_type *type, const char *text, struct item *item,
		   struct reason *advice)
{
	if (strpbrk(text, ".:"))
		return item_parse_prefix(type, text, item, advice);
	if (item_parse_range(type, text, item, advice) < 0)
		return explain(
			advice, EINVAL,
			"this is a port's GIDs and not a group, so write indices from 0 to %u, addresses or prefixes",
			type->highest);
	return 0;
}

static bool means_everything(const char *word)
{
	return strcasecmp(word, "all") == 0 || strcasecmp(word, "any") == 0 ||
	       strcmp(word, "*") == 0;
}

/* Returns its index, or -1. */
static int find_word(const struct list_type *kind, const char *text)
{
	for (int i = 0; kind->words[i]; i++)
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

static int add_item(const struct list_type *kind, struct item_list *list, const struct item *item,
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
	if (list->count == kind->max_items)
		return explain(reason, E2BIG, "there are more than %zu items; merge or remove some",
			       kind->max_items);

	items = reallocarray(list->items, list->count + 1, sizeof(*items));
	if (!items)
		return explain_no_memory(reason);
	items[list->count++] = *item;
	list->items = items;
	return 0;
}

static struct reason name_words(const struct list_type *kind)
{
	struct reason all;

	explain(&all, 0, "%s", kind->words[0]);
	for (const char *const *word = kind->words + 1; *word; word++)
		explain(&all, 0, "%s or %s", all.text, *word);
	return all;
}

static int parse_item(const struct list_type *kind, const char *text, struct item_list *list,
		      struct reason *reason)
{
	struct item item = {};

	if (!kind->parse_item)
		return explain(reason, EINVAL, "\"%.80s\" is not a choice; write %s", text,
			       name_words(kind).text);
	if (kind->parse_item(kind, text, &item, reason) < 0)
		return explain(reason, EINVAL, "cannot take \"%.80s\"; %s; or write %s", text,
			       reason->text, name_words(kind).text);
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

/* Makes "7000 - 7099" one item. */
static void join_ranges(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		const bool follows_digit = to > text && isdigit((unsigned char)to[-1]);
		const char *dash = follows_digit ? from + strspn(from, " \t") : from;
		const char *next = *dash == '-' ? dash + 1 + strspn(dash + 1, " \t") : "";

		if (follows_digit && isdigit((unsigned char)*next)) {
			*to++ = '-';
			from = next;
		}
		*to++ = *from++;
	}
	*to = '\0';
}

/* "18,515" may be one port, or two privileged ones. Returns where that starts, or NULL. */
static const char *find_thousands(const char *text)
{
	while (*(text += strcspn(text, DIGITS))) {
		const size_t length = strspn(text, DIGITS);

		if (length <= 2 && text[length] == ',' && strspn(text + length + 1, DIGITS) == 3)
			return text;
		text += length;
	}
	return NULL;
}

static int prepare_ports(char *text, struct reason *reason)
{
	const char *number = find_thousands(text);

	if (number)
		return explain(
			reason, EINVAL,
			"\"%.*s\" may be one port or two; leave the comma out, or put a blank after it",
			(int)strspn(number, DIGITS) + 4, number);
	join_ranges(text);
	return 0;
}

/* An empty list could mean none or all, so it is an error. */
int item_list_parse(const struct value_type *type, char *text, void *field, struct reason *reason)
{
	const struct list_type *kind = type->data;
	struct item_list *list = field;
	size_t n_parts = 0;
	int word = -1, r = 0;

	if (has_loose_netmask(text))
		return explain(
			reason, EINVAL,
			"a netmask stands apart from its address; join them with \"/\", as in 192.0.2.0/255.255.255.0");
	if (kind->parse_item == item_parse_ports && prepare_ports(text, reason) < 0)
		return -EINVAL;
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
		return explain(reason, EINVAL, "the value is empty; write %s%s",
			       kind->parse_item ? "a list, or " : "", kind->words[0]);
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

int item_list_is_more(const struct value_type *type, char *text, const void *field,
		      struct reason *reason)
{
	const struct list_type *kind = type->data;
	const struct item_list *list = field;
	bool has_news = false;

	/* No item can follow a word such as "any". */
	if (list->count == 0)
		return 0;
	for (const char *part; (part = value_next_item(&text));) {
		struct item item = {};

		/* A prefix with the wrong length is still meant as one. */
		if ((kind->parse_item(kind, part, &item, reason) < 0 && !item.is_prefix) ||
		    (item.name_length > 0 && !is_like_a_device(&item)))
			return 0;
		has_news |= !has_item(list, &item);
	}
	return has_news;
}

size_t item_list_texts(const struct value_type *type, const struct item_list *list,
		       char *texts[LIST_MAX_PEERS])
{
	const struct list_type *kind = type->data;

	texts[0] = (char *)kind->words[list->word];
	for (size_t i = 0; i < list->count; i++)
		texts[i] = list->items[i].text;
	return MAX(list->count, 1);
}

void item_list_print(const struct value_type *type, const char *key, const void *field,
		     FILE *stream)
{
	char *texts[LIST_MAX_PEERS];
	const size_t count = item_list_texts(type, field, texts);

	fprintf(stream, "%s = %s", key, texts[0]);
	for (size_t i = 1; i < count; i++)
		fprintf(stream, ", %s", texts[i]);
	fputc('\n', stream);
}

const struct list_type *list_type_of(const struct value_type *type)
{
	return type->parse == item_list_parse ? type->data : NULL;
}

int item_list_copy(struct item_list *to, const struct item_list *from)
{
	to->word = from->word;
	if (from->count == 0)
		return 0;
	to->items = calloc(from->count, sizeof(*to->items));
	if (!to->items)
		return -ENOMEM;
	memcpy(to->items, from->items, from->count * sizeof(*to->items));
	to->count = from->count;
	return 0;
}
