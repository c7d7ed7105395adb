/* SPDX-License-Identifier: MIT */
/* The types of value that a key can have. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/quantity.h"
#include "daemon/supervisor/core/reason.h"

struct value_type {
	/* It replaces what `field` held, and may write over `text`. */
	int (*parse)(const struct value_type *type, char *text, void *field, struct reason *reason);
	/* A whole line, or nothing if the key is not set. */
	void (*print)(const struct value_type *type, const char *key, const void *field,
		      FILE *stream);
	const void *data;
	/*
	 * Of a list: 1 if `text` is items alone, and has one that `field` lacks; 0 if not; or a
	 * negative errno. It may write over `text`.
	 */
	int (*is_more)(const struct value_type *type, char *text, const void *field,
		       struct reason *reason);
	/* Quotes around the whole value are left for `parse`. */
	bool reads_quotes;
};

/* Fields of uint64_t. */
extern const struct value_type value_count, value_size;
/* The same, with QUANTITY_MAX for no limit. */
extern const struct value_type value_count_limit, value_size_limit, value_bandwidth_limit,
	value_rate_limit;
/* A uint64_t of milliseconds, or 0 for "never". */
extern const struct value_type value_timeout;
/* Fields of the link protocol's enums. */
extern const struct value_type value_poll, value_landlock, value_odp, value_soft;
/* A uint32_t with bits of Vb__Link__Habit. */
extern const struct value_type value_habits;

/* As a key of one of the types of uint64_t prints it. */
struct quantity_text value_show(const struct value_type *type, uint64_t value);

bool value_means_no_limit(const char *text);
bool value_means_never(const char *text);

/* Takes off the blanks and the pair of quotes around a text. */
char *value_unwrap(char *text);

/* Takes off the pair of square brackets that JSON, YAML and TOML have around a list. */
char *value_unbracket(char *text);

/* Cuts the next item off a list. NULL at its end. */
char *value_next_item(char **text);
