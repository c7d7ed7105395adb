/* SPDX-License-Identifier: MIT */
/* One item of a list: a device, a prefix, or some numbers. */
#pragma once

#include "daemon/supervisor/config/list.h"

/* Each fills in an item of zeroes, or gives a clause that says what to write instead. */
int item_parse_device(const char *text, struct item *item, struct reason *advice);
int item_parse_prefix(const char *text, struct item *item, struct reason *advice);
/* An index, or a prefix. */
int item_parse_gid(const char *text, struct item *item, struct reason *advice);
int item_parse_cpus(const char *text, struct item *item, struct reason *advice);
int item_parse_pkey(const char *text, struct item *item, struct reason *advice);
int item_parse_service_levels(const char *text, struct item *item, struct reason *advice);
int item_parse_traffic_classes(const char *text, struct item *item, struct reason *advice);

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
