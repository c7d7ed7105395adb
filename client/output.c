/* SPDX-License-Identifier: MIT */
/* Tables and JSON on stdout. */
#include "client/output.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "base/text.h"

struct libscols_table *table_new(const struct column *columns, size_t count)
{
	struct libscols_table *table = scols_new_table();

	need(table);
	/* row_add() escapes, in the same way as for JSON. */
	scols_table_enable_noencoding(table, 1);
	/* A narrow terminal must not cost a digit. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	need(scols_table_set_column_separator(table, "  ") == 0);
	for (size_t i = 0; i < count; i++)
		need(scols_table_new_column(table, columns[i].heading, 0, columns[i].flags));
	return table;
}

struct libscols_line *table_add_row(struct libscols_table *table, struct libscols_line *parent)
{
	struct libscols_line *row = scols_table_new_line(table, parent);

	need(row);
	return row;
}

/* libsmartcols pads without end after a character that has no width in this locale. */
static const char *escape_widthless(const char *text, char *out)
{
	char *end = out;

	while (*text) {
		wchar_t character;
		const size_t size = mbrtowc(&character, text, strlen(text), &(mbstate_t){});

		if (size <= MB_CUR_MAX && wcwidth(character) >= 0) {
			end = mempcpy(end, text, size);
			text += size;
		} else {
			end += snprintf(end, sizeof("\\xNN"), "\\x%02x", (unsigned char)*text++);
		}
	}
	*end = '\0';
	return out;
}

void row_add(struct libscols_line *row, const char *format, ...)
{
	char text[TEXT_MAX_BYTES], escaped[TEXT_ESCAPED_SIZE(TEXT_MAX_BYTES)];
	/* No byte is escaped twice. */
	char shown[sizeof(escaped)];
	va_list arguments;
	size_t cell = 0;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	while (scols_cell_get_data(scols_line_get_cell(row, cell)))
		cell++;
	text_escape(text, escaped, sizeof(escaped));
	need(scols_line_set_data(row, cell, escape_widthless(escaped, shown)) == 0);
}

void table_print(struct libscols_table *table)
{
	need(scols_print_table(table) == 0);
	scols_unref_table(table);
}

struct quantity_text quota_text(enum vb_quota quota, uint64_t amount)
{
	return vb_quota_is_bytes(quota) ? quantity_rounded_size(amount) : quantity_count(amount);
}

struct quantity_text amount_text(const struct vb_amounts *amounts, enum vb_quota quota)
{
	return quota_text(quota, vb_amount(amounts, quota));
}

struct quantity_text time_text(uint64_t usec)
{
	const time_t seconds = (time_t)(usec / USEC_PER_SEC);
	struct quantity_text out = { "-" };
	struct tm parts;

	if (localtime_r(&seconds, &parts))
		strftime(out.text, sizeof(out.text), "%F %T", &parts);
	return out;
}

const char *name_in(const char *const *names, size_t count, size_t value)
{
	return value < count && names[value] ? names[value] : "unknown";
}

struct json_object *document_new(bool is_array)
{
	struct json_object *document =
		is_array ? json_object_new_array() : json_object_new_object();

	need(document);
	return document;
}

static void print(struct json_object *document, int layout)
{
	const char *text =
		json_object_to_json_string_ext(document, layout | JSON_C_TO_STRING_NOSLASHESCAPE);

	need(text);
	puts(text);
	json_object_put(document);
}

void document_print(struct json_object *document)
{
	print(document, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

void document_print_line(struct json_object *document)
{
	print(document, JSON_C_TO_STRING_PLAIN);
}

static struct json_object *add(struct json_object *parent, const char *key,
			       struct json_object *value)
{
	need(value);
	need((key ? json_object_object_add(parent, key, value)
		  : json_object_array_add(parent, value)) == 0);
	return value;
}

static void add_null(struct json_object *parent, const char *key)
{
	need(json_object_object_add(parent, key, NULL) == 0);
}

struct json_object *add_object(struct json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_object());
}

struct json_object *add_array(struct json_object *parent, const char *key)
{
	return add(parent, key, json_object_new_array());
}

void add_text(struct json_object *parent, const char *key, const char *text)
{
	char escaped[TEXT_ESCAPED_SIZE(TEXT_MAX_BYTES)];

	if (text)
		add(parent, key,
		    json_object_new_string(text_escape(text, escaped, sizeof(escaped))));
	else
		add_null(parent, key);
}

void add_number(struct json_object *parent, const char *key, int64_t number)
{
	add(parent, key, json_object_new_int64(number));
}

void add_count(struct json_object *parent, const char *key, uint64_t count)
{
	add(parent, key, json_object_new_uint64(count));
}

void add_count_if(struct json_object *parent, const char *key, bool is_known, uint64_t count)
{
	if (is_known)
		add_count(parent, key, count);
	else
		add_null(parent, key);
}

void add_time(struct json_object *parent, const char *key, uint64_t usec)
{
	const time_t seconds = (time_t)(usec / USEC_PER_SEC);
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(text, sizeof(text), "%FT%TZ", &parts);
	add_text(parent, key, text);
}

void add_texts(struct json_object *parent, const char *key, const char *const *texts)
{
	struct json_object *array = add_array(parent, key);

	for (; *texts; texts++)
		add_text(array, NULL, *texts);
}

void add_flag(struct json_object *parent, const char *key, bool flag)
{
	add(parent, key, json_object_new_boolean(flag));
}

void add_amounts(struct json_object *parent, const char *key, const struct vb_amounts *amounts)
{
	struct json_object *object = add_object(parent, key);

	for (enum vb_quota quota = 0; vb_quota_str(quota); quota++)
		add_count(object, vb_quota_str(quota), vb_amount(amounts, quota));
}
