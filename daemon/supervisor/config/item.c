/* SPDX-License-Identifier: MIT */
/* One item of a list: a device, a prefix, or some numbers. */
#include "daemon/supervisor/config/item.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/gid.h"
#include "daemon/supervisor/config/keys.h"

#define GID_BITS 128
#define MAPPED_BITS (8 * GID_IPV4_OFFSET)

#define MAX_PORT 255
#define MAX_GID_INDEX 255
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

static int parse_range(const char *text, uint32_t most, struct item *item, struct reason *advice)
{
	const char *rest = take_number(text, most, &item->first);

	item->last = item->first;
	if (rest && *rest == '-')
		rest = take_number(rest + 1, most, &item->last);
	if (!rest || *rest || item->last < item->first)
		return explain(advice, EINVAL,
			       "write numbers from 0 to %u, or ranges with no blanks, such as 0-3",
			       most);
	item_name_range(item);
	return 0;
}

int item_parse_cpus(const char *text, struct item *item, struct reason *advice)
{
	return parse_range(text, LIST_MAX_CPU, item, advice);
}

int item_parse_service_levels(const char *text, struct item *item, struct reason *advice)
{
	return parse_range(text, 15, item, advice);
}

int item_parse_traffic_classes(const char *text, struct item *item, struct reason *advice)
{
	return parse_range(text, UINT8_MAX, item, advice);
}

/* Some tools print a P_Key in hexadecimal without its 0x, and some in decimal. */
int item_parse_pkey(const char *text, struct item *item, struct reason *advice)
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

int item_parse_device(const char *text, struct item *item, struct reason *advice)
{
	const size_t length = strcspn(text, ":");

	/* An indented "peers 192.0.2.7" continues the list, and each word would pass for a name. */
	if (config_is_key(text, length))
		return explain(advice, EINVAL, "that is a key, so put \"=\" after it");
	/* "mlx5_0:1,2" does not name a device "2". */
	if (!config_is_name(text, length) || !text[strspn(text, "0123456789")] ||
	    (text[length] &&
	     (!is_number(text + length + 1, MAX_PORT, &item->first) || !item->first)))
		return explain(
			advice, EINVAL,
			"write a name for a whole device, or NAME:PORT for each port from 1 to %d, such as rxe0, mlx5_0:1, mlx5_0:2",
			MAX_PORT);

	item->name_length = length;
	if (item->first)
		snprintf(item->text, sizeof(item->text), "%.*s:%u", (int)length, text, item->first);
	else
		snprintf(item->text, sizeof(item->text), "%s", text);
	return 0;
}

bool item_is_same_device(const struct item *a, const struct item *b)
{
	return a->name_length > 0 && a->name_length == b->name_length &&
	       strncasecmp(a->text, b->text, a->name_length) == 0;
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
	return family == AF_INET6 ? GID_BITS : family == AF_INET ? GID_BITS - MAPPED_BITS : 0;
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

int item_parse_prefix(const char *text, struct item *item, struct reason *advice)
{
	const size_t length = strcspn(text, "/");
	const uint32_t width = parse_address(text, length, item->gid);
	uint32_t bits = width;
	bool had_host_bits;

	if (width == 0 || (text[length] && !is_number(text + length + 1, width, &bits)))
		return explain(
			advice, EINVAL,
			"write addresses or prefixes, such as 192.0.2.7, 192.0.2.0/24 or fd00::/8");
	item->is_prefix = true;
	item->bits = GID_BITS - width + bits;
	had_host_bits = clear_host_bits(item);
	name_prefix(item);
	if (had_host_bits)
		return explain(advice, EINVAL, "write %s for the network, or %.*s for the host",
			       item->text, (int)length, text);
	return 0;
}

int item_parse_gid(const char *text, struct item *item, struct reason *advice)
{
	if (strpbrk(text, ".:"))
		return item_parse_prefix(text, item, advice);
	if (parse_range(text, MAX_GID_INDEX, item, advice) < 0)
		return explain(advice, EINVAL, "write indices from 0 to %d, addresses or prefixes",
			       MAX_GID_INDEX);
	return 0;
}
