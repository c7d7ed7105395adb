/* SPDX-License-Identifier: MIT */
/* The lists that make up a tenant's view and reach. An item is a device, a prefix or a range. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/supervisor/config/value.h"

/* With these, a Policy and an admin's Tenant each fit a frame. */
#define LIST_MAX_ITEMS 64
#define LIST_MAX_PEERS 256
#define LIST_MAX_CPU 1023

struct item {
	/* As it is printed. No two items of a list have the same. */
	char text[72];
	/* A range of numbers; or a device's port, which is 0 for all of them. */
	uint32_t first, last;
	/* Of a device: how much of `text` is its name. */
	size_t name_length;
	bool is_prefix;
	uint8_t gid[16];
	uint32_t bits;
};

struct item_list {
	/* If there are no items: which of its type's words the value is. Otherwise 0. */
	unsigned int word;
	struct item *items;
	size_t count;
};

struct list_type;

/* Fills in an item of zeroes, or gives a clause that says what to write instead. */
typedef int item_parse_fn(const struct list_type *type, const char *text, struct item *item,
			  struct reason *advice);

/* An item of item_parse_gid() is a range of indices, or a prefix. */
item_parse_fn item_parse_device, item_parse_prefix, item_parse_range, item_parse_gid,
	item_parse_cpus, item_parse_pkey, item_parse_ports;

struct list_type {
	/* NULL if the value can only be a word. */
	item_parse_fn *parse_item;
	size_t max_items;
	/* What may stand in place of items. It ends with NULL. */
	const char *const *words;
	/* The highest number that a range may have. */
	uint32_t highest;
	/* Of devices: whether a name is a tenant's key, which no device may have. */
	bool (*is_key)(const char *text, size_t length);
};

/* The value_type of a struct item_list, from the members of a struct list_type. */
/* clang-format off */
#define LIST_OF(...) \
	(const struct value_type){ item_list_parse, item_list_print, \
				   &(const struct list_type){ __VA_ARGS__ }, item_list_is_more }
/* clang-format on */

int item_list_parse(const struct value_type *type, char *text, void *field, struct reason *reason);
void item_list_print(const struct value_type *type, const char *key, const void *field,
		     FILE *stream);
int item_list_is_more(const struct value_type *type, char *text, const void *field,
		      struct reason *reason);

/* NULL if the type is not that of a list. */
const struct list_type *list_type_of(const struct value_type *type);

/* Its items as text, or else its word. They point into the list. Returns how many. */
size_t item_list_texts(const struct value_type *type, const struct item_list *list,
		       char *texts[LIST_MAX_PEERS]);

/* `to` has no items. Returns 0 or -ENOMEM. */
int item_list_copy(struct item_list *to, const struct item_list *from);

static inline bool item_is_range(const struct item *item)
{
	return !item->is_prefix && item->name_length == 0;
}

/* Writes the text of a range. */
void item_name_range(struct item *item);
/* Writes the text of a device, whose port is set. */
void item_name_device(struct item *item, const char *name, size_t length);

struct item_name {
	char text[sizeof(((struct item *)0)->text)];
};

/* A name or a pattern, without the port. */
struct item_name item_device_name(const struct item *item);

/* These two look at the names alone, and are false for what is not a device. */
bool item_is_same_device(const struct item *a, const struct item *b);
bool item_covers_devices(const struct item *outer, const struct item *item);
