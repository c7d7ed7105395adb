/* SPDX-License-Identifier: MIT */
/* Tables and JSON on stdout. All text is escaped, and running out of memory ends the program. */
#pragma once

#include <json.h>
#include <libsmartcols.h>
#include <stdbool.h>
#include <verbsd/admin.h>

#include "base/macro.h"
#include "base/quantity.h"

struct column {
	const char *heading;
	/* SCOLS_FL_* */
	int flags;
};

struct libscols_table *table_new(const struct column *columns, size_t count);
/* `parent` is for a tree, and otherwise NULL. */
struct libscols_line *table_add_row(struct libscols_table *table, struct libscols_line *parent);
/* Fills the first empty cell. */
void row_add(struct libscols_line *row, const char *format, ...) _printf_(2, 3);
/* Frees it too. */
void table_print(struct libscols_table *table);

struct quantity_text amount_text(const struct vb_amounts *amounts, enum vb_quota quota);

struct json_object *document_new(bool is_array);
/* Frees it too. */
void document_print(struct json_object *document);

/* These add a member to an object, or with a NULL `key` an element to an array. */
struct json_object *add_object(struct json_object *parent, const char *key);
struct json_object *add_array(struct json_object *parent, const char *key);
void add_text(struct json_object *parent, const char *key, const char *text);
void add_number(struct json_object *parent, const char *key, int64_t number);
void add_flag(struct json_object *parent, const char *key, bool flag);
void add_amounts(struct json_object *parent, const char *key, const struct vb_amounts *amounts);
