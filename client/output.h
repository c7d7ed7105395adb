/* SPDX-License-Identifier: MIT */
/* Tables and JSON on stdout. All text is escaped, and running out of memory ends the program. */
#pragma once

#include <json.h>
#include <libsmartcols.h>
#include <stdbool.h>
#include <verbsd/admin.h>

#include "base/macro.h"
#include "base/quantity.h"
#include "client/command.h"

#define USEC_PER_SEC 1000000

/* Longer text is cut. */
#define TEXT_MAX_BYTES 1024

struct column {
	const char *heading;
	/* SCOLS_FL_* */
	int flags;
};

static inline void need(bool got_memory)
{
	if (!got_memory)
		exit(failure("out of memory"));
}

struct libscols_table *table_new(const struct column *columns, size_t count);
/* `parent` is for a tree, and otherwise NULL. */
struct libscols_line *table_add_row(struct libscols_table *table, struct libscols_line *parent);
/* Fills the first empty cell. */
void row_add(struct libscols_line *row, const char *format, ...) _printf_(2, 3);
/* Frees it too. */
void table_print(struct libscols_table *table);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline const char *or_dash(const char *text)
{
	return text && *text ? text : "-";
}

struct quantity_text quota_text(enum vb_quota quota, uint64_t amount);
struct quantity_text amount_text(const struct vb_amounts *amounts, enum vb_quota quota);
/* In local time. */
struct quantity_text time_text(uint64_t usec);

/* "unknown" if the table has no name for it. */
const char *name_in(const char *const *names, size_t count, size_t value);
#define NAME_IN(names, value) name_in(names, ARRAY_SIZE(names), value)

struct json_object *document_new(bool is_array);
/* These free it too. */
void document_print(struct json_object *document);
void document_print_line(struct json_object *document);

/* These add a member to an object, or with a NULL `key` an element to an array. */
struct json_object *add_object(struct json_object *parent, const char *key);
struct json_object *add_array(struct json_object *parent, const char *key);
/* A NULL `text` is null. */
void add_text(struct json_object *parent, const char *key, const char *text);
void add_number(struct json_object *parent, const char *key, int64_t number);
void add_count(struct json_object *parent, const char *key, uint64_t count);
/* Or null. */
void add_count_if(struct json_object *parent, const char *key, bool is_known, uint64_t count);
/* In UTC. */
void add_time(struct json_object *parent, const char *key, uint64_t usec);
/* `texts` ends with NULL. */
void add_texts(struct json_object *parent, const char *key, const char *const *texts);
void add_flag(struct json_object *parent, const char *key, bool flag);
void add_amounts(struct json_object *parent, const char *key, const struct vb_amounts *amounts);
