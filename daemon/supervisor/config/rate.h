/* SPDX-License-Identifier: MIT */
/* Rates, as people type and read them. */
#pragma once

#include "base/quantity.h"

/* Bytes, and things, in a second. Both are 1 or more. They return as quantity_parse_size() does. */
int rate_parse_bandwidth(const char *text, uint64_t *bytes, const char **advice);
int rate_parse_frequency(const char *text, uint64_t *count, const char **advice);

/* Exact: "10 Gbit/s", "3 MiB/s", "1000/s". */
struct quantity_text rate_bandwidth(uint64_t bytes);
struct quantity_text rate_frequency(uint64_t count);
