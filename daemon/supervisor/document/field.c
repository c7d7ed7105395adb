/* SPDX-License-Identifier: MIT */
/* One value of a document. */
#include "daemon/supervisor/document/field.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

bool field_member(const struct field *object, const char *key, struct field *member)
{
	snprintf(member->path, sizeof(member->path), "%.94s%s%.64s", object->path,
		 *object->path ? "." : "", *key ? key : "\"\"");
	return json_object_object_get_ex(object->value, key, &member->value);
}

struct field field_item(const struct field *array, size_t index)
{
	struct field item = {};

	snprintf(item.path, sizeof(item.path), "%.136s[%zu]", array->path, index);
	if (json_object_is_type(array->value, json_type_array))
		item.value = json_object_array_get_idx(array->value, index);
	return item;
}

/* Puts the path in front of the sentence that came with the negative errno `r`. */
static int field_blame(const struct field *field, int r, struct reason *reason)
{
	return *field->path ? explain(reason, -r, "%s: %s", field->path, reason->text) : r;
}

int field_refuse(const struct field *field, struct reason *reason, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason->text, sizeof(reason->text), format, arguments);
	va_end(arguments);
	return field_blame(field, -EINVAL, reason);
}

int field_refuse_key(const struct field *member, const struct suggestion *suggestion,
		     struct reason *reason)
{
	return field_refuse(member, reason, "there is no such key; %s",
			    suggestion_text(suggestion));
}

/* null is not taken for an absent key: a template that lost its "user" would let everybody in. */
static int refuse_type(const struct field *field, const char *wanted, struct reason *reason)
{
	static const char *const nouns[] = {
		[json_type_null] = "null",	  [json_type_boolean] = "a boolean",
		[json_type_double] = "a number",  [json_type_int] = "a number",
		[json_type_object] = "an object", [json_type_array] = "an array",
		[json_type_string] = "a string",
	};

	return field_refuse(field, reason, "%s is %s; write %s",
			    *field->path ? "this" : "the document",
			    nouns[json_object_get_type(field->value)], wanted);
}

int field_expect(const struct field *field, enum json_type type, const char *wanted,
		 struct reason *reason)
{
	return json_object_is_type(field->value, type) ? 0 : refuse_type(field, wanted, reason);
}

int field_read_name(const struct field *field, char name[CONFIG_NAME_SIZE], struct reason *reason)
{
	const int r = field_expect(field, json_type_string, "a name in quotes", reason);
	const char *text;

	if (r < 0)
		return r;
	text = json_object_get_string(field->value);
	if (!config_is_name(text, strlen(text)))
		return field_refuse(
			field, reason,
			"\"%.80s\" is not a name; write a letter or digit and then up to %d more, or \"_\", \"-\" and \".\"",
			text, CONFIG_NAME_SIZE - 2);
	snprintf(name, CONFIG_NAME_SIZE, "%s", text);
	return 0;
}

int field_read_word(const struct field *field, const struct word *words, uint64_t *value,
		    struct reason *reason)
{
	const bool is_string = json_object_is_type(field->value, json_type_string);
	struct suggestion suggestion = {
		.typed = is_string ? json_object_get_string(field->value) : "",
	};

	for (const struct word *word = words; word->text; word++) {
		if (strcmp(suggestion.typed, word->text) == 0) {
			*value = word->value;
			return 0;
		}
		suggestion_offer(&suggestion, word->text);
	}
	if (!is_string)
		return field_refuse(field, reason, "this is not a string; %s", suggestion.all);
	return field_refuse(field, reason, "\"%.80s\" is not a choice; %s", suggestion.typed,
			    suggestion_text(&suggestion));
}

/* Some encoders write every number as a float: 64.0, 1.073741824e+09. */
static bool is_whole(const struct json_object *number)
{
	const double value = json_object_get_double(number);

	return value >= 0 && value <= (double)QUANTITY_MAX && value == (double)(uint64_t)value &&
	       json_object_get_uint64(number) <= QUANTITY_MAX;
}

/* `*text` is what the configuration would have for it. It lasts as long as `digits` and `field`. */
static int scalar_text(const struct field *field, const struct value_type *type,
		       struct quantity_text *digits, const char **text, struct reason *reason)
{
	switch (json_object_get_type(field->value)) {
	case json_type_string:
		*text = json_object_get_string(field->value);
		return 0;
	case json_type_int:
	case json_type_double:
		if (is_whole(field->value)) {
			*digits = quantity_count(json_object_get_uint64(field->value));
			*text = digits->text;
			return 0;
		}
		if (value_is_item_list(type) || !isfinite(json_object_get_double(field->value)))
			return field_refuse(
				field, reason,
				"the number is negative, too large or not whole; write a value of this key, or leave it out");
		/* The key's type knows whether it takes such a number, and what to advise. */
		*text = json_object_get_string(field->value);
		return *text ? 0 : explain_no_memory(reason);
	default:
		return refuse_type(field, "a number or a string, or leave it out", reason);
	}
}

/* If there is a `list`, the value's text is added to it. */
static int read_scalar(const struct field *field, const struct value_type *type, void *out,
		       FILE *list, struct reason *reason)
{
	_cleanup_(freep) char *copy = NULL;
	struct quantity_text digits;
	const char *text = "";
	int r = scalar_text(field, type, &digits, &text, reason);

	if (r < 0)
		return r;
	copy = strdup(text);
	if (!copy || (list && fprintf(list, "%s,", text) < 0))
		return explain_no_memory(reason);
	r = type->parse(type, copy, out, reason);
	return r < 0 ? field_blame(field, r, reason) : 0;
}

/* Each item is read alone first, so that a refusal can point at it. */
static int read_array(const struct field *array, const struct value_type *type, void *out,
		      struct reason *reason)
{
	_cleanup_(freep) char *text = NULL;
	size_t size;
	FILE *list = open_memstream(&text, &size);
	int r = 0;

	if (!list)
		return explain_no_memory(reason);
	for (size_t i = 0; r == 0 && i < json_object_array_length(array->value); i++) {
		const struct field item = field_item(array, i);

		r = read_scalar(&item, type, out, list, reason);
	}
	if (fclose(list) != 0 || !text)
		return explain_no_memory(reason);
	if (r < 0)
		return r;
	r = type->parse(type, text, out, reason);
	return r < 0 ? field_blame(array, r, reason) : 0;
}

int field_read(const struct field *field, const struct value_type *type, void *out,
	       struct reason *reason)
{
	if (value_is_item_list(type) && json_object_is_type(field->value, json_type_array))
		return read_array(field, type, out, reason);
	return read_scalar(field, type, out, NULL, reason);
}
