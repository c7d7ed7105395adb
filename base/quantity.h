/* SPDX-License-Identifier: MIT */
/* Counts and sizes, as people type and read them. */
#pragma once

#include <stdint.h>

/* The largest that is read, so that every JSON reader and signed type holds it exactly. */
#define QUANTITY_MAX (UINT64_C(1) << 53)

/* These return 0, or -EINVAL and a clause that says what to write instead. */
int quantity_parse_count(const char *text, uint64_t *count, const char **advice);
int quantity_parse_size(const char *text, uint64_t *bytes, const char **advice);

struct quantity_text {
	char text[32];
};

struct quantity_text quantity_count(uint64_t count);
/* In the largest unit that divides it: "1536 KiB". */
struct quantity_text quantity_size(uint64_t bytes);
/* To one decimal: "1.5 MiB". */
struct quantity_text quantity_rounded_size(uint64_t bytes);
