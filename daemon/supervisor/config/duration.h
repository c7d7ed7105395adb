/* SPDX-License-Identifier: MIT */
/* Spans of time, as people type and read them. */
#pragma once

#include "base/quantity.h"

#define MSEC_PER_DAY UINT64_C(86400000)

/* "10min", "1.5 hours", "1h30m0s". It returns as quantity_parse_size() does. */
int duration_parse(const char *text, uint64_t *milliseconds, const char **advice);

/* In the largest unit that divides it: "90min". */
struct quantity_text duration_text(uint64_t milliseconds);
