/* SPDX-License-Identifier: MIT */
/* Spans of time, as people type and read them. */
#pragma once

#include "base/clock.h"
#include "base/quantity.h"

#define USEC_PER_DAY (86400 * USEC_PER_SEC)

/* "10min", "1.5 hours", "1h30m0s". It returns as quantity_parse_size() does. */
int duration_parse(const char *text, uint64_t *usec, const char **advice);
/* The same, where a number alone means seconds. */
int duration_parse_seconds(const char *text, uint64_t *usec, const char **advice);

/* In the largest unit that divides it: "90min". */
struct quantity_text duration_text(uint64_t usec);
