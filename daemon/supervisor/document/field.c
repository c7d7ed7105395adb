/* SPDX-License-Identifier: MIT */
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
	if (!text_is_name(text, strlen(text)))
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
		if (list_type_of(type) || !isfinite(json_object_get_double(field->value)))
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
	if (!copy || (list && fprintf(list, "%s, ", text) < 0))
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
	if (list_type_of(type) && json_object_is_type(field->value, json_type_array))
		return read_array(field, type, out, reason);
	return read_scalar(field, type, out, NULL, reason);
}

/*
 * From bytes to a tree. Even in its strict mode, json-c keeps the last of two equal keys, cuts a
 * key at \u0000, and takes keys in single quotes. So a second pass over the text looks for those,
 * and names the path of what it finds.
 */

/* Of objects and arrays. objects[0].access is the deepest that has a meaning. */
#define MAX_DEPTH 4

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

struct scan {
	const char *text;
	const char *next;
	struct json_tokener *tokener;
	struct reason *reason;
};

static int refuse_here(const struct scan *scan, int error, const char *cause, const char *cure)
{
	const char *line_start = scan->text;
	size_t line = 1;

	for (const char *c = scan->text; c < scan->next; c++)
		if (*c == '\n') {
			line++;
			line_start = c + 1;
		}
	return explain(scan->reason, error, "line %zu, column %td: %s; %s", line,
		       scan->next - line_start + 1, cause, cure);
}

static int refuse_depth(const struct scan *scan)
{
	char cure[64];

	snprintf(cure, sizeof(cure), "a document has at most %d levels", MAX_DEPTH);
	return refuse_here(scan, E2BIG, "objects and arrays are nested too deeply", cure);
}

static int refuse_syntax(const struct scan *scan, const char *cause)
{
	return refuse_here(
		scan, EINVAL, cause,
		"write plain JSON, with straight double quotes, no comments and no comma after the last item");
}

static char peek(struct scan *scan)
{
	scan->next += strspn(scan->next, BLANKS);
	return *scan->next;
}

/* Has json-c read the value that comes next. */
static int take_value(struct scan *scan, struct json_object **value)
{
	enum json_tokener_error error;
	const size_t left = strlen(scan->next);

	json_tokener_reset(scan->tokener);
	*value = json_tokener_parse_ex(scan->tokener, scan->next, (int)left + 1);
	error = json_tokener_get_error(scan->tokener);
	scan->next += MIN(json_tokener_get_parse_end(scan->tokener), left);

	if (error == json_tokener_success)
		return 0;
	if (error == json_tokener_error_depth)
		return refuse_depth(scan);
	if (!*scan->next)
		return refuse_here(scan, EINVAL, "the document ends too early",
				   "close each string, array and object");
	return refuse_syntax(scan, json_tokener_error_desc(error));
}

/* No value has a use for anything else, so this also refuses whatever is not UTF-8. */
static int check_printable(const struct field *field, const char *what, struct json_object *string,
			   struct reason *reason)
{
	const unsigned char *text = (const unsigned char *)json_object_get_string(string);

	for (int i = 0; i < json_object_get_string_len(string); i++)
		if (text[i] < ' ' || text[i] > '~')
			return field_refuse(
				field, reason,
				"%s has the byte 0x%02x after \"%.*s\"; write printable ASCII alone",
				what, text[i], MIN(i, 80), text);
	return 0;
}

/* `object->value` collects the keys so far. */
static int scan_key(struct scan *scan, const struct field *object, struct field *member)
{
	_cleanup_(json_object_putp) struct json_object *key = NULL;
	int r;

	if (peek(scan) != '"')
		return refuse_syntax(scan, "a key is not in double quotes");
	r = take_value(scan, &key);
	if (r == 0)
		r = check_printable(object, "a key", key, scan->reason);
	if (r < 0)
		return r;
	if (field_member(object, json_object_get_string(key), member))
		return field_refuse(member, scan->reason, "the key is given twice; remove one");
	if (json_object_object_add(object->value, json_object_get_string(key), NULL) < 0)
		return explain_no_memory(scan->reason);
	scan->next += peek(scan) == ':';
	return 0;
}

static int scan_scalar(struct scan *scan, const struct field *field)
{
	_cleanup_(json_object_putp) struct json_object *string = NULL;
	int r;

	if (peek(scan) != '"') {
		scan->next += strcspn(scan->next, ",]}");
		return 0;
	}
	r = take_value(scan, &string);
	return r < 0 ? r : check_printable(field, "the string", string, scan->reason);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static int scan_value(struct scan *scan, struct field field, int depth)
{
	_cleanup_(json_object_putp) struct json_object *keys = NULL;
	const char opening = peek(scan);
	size_t index = 0;

	if (opening != '{' && opening != '[')
		return scan_scalar(scan, &field);
	if (depth == MAX_DEPTH)
		return refuse_depth(scan);
	field.value = keys = json_object_new_object();
	if (!keys)
		return explain_no_memory(scan->reason);

	do {
		struct field child = field_item(&field, index++);
		int r = 0;

		scan->next++;
		if (strchr("]}", peek(scan)))
			break;
		if (opening == '{')
			r = scan_key(scan, &field, &child);
		if (r == 0)
			r = scan_value(scan, child, depth + 1);
		if (r < 0)
			return r;
	} while (peek(scan) == ',');
	scan->next += *scan->next != '\0';
	return 0;
}

/* Text that is not JSON has been refused with `error`. To name its format says more. */
static int blame_format(const struct scan *scan, int error)
{
	const enum format format = format_guess(scan->text);

	if (format == FORMAT_UNKNOWN || format == FORMAT_JSON)
		return error;
	return explain(
		scan->reason, EINVAL,
		"the document looks like %s; write it as JSON, such as {\"name\": \"NAME\"}%s",
		format_name(format),
		format == FORMAT_YAML ? ", or convert it with a program such as yq" : "");
}

static int read_text(struct scan *scan, struct json_object **out)
{
	_cleanup_(json_object_putp) struct json_object *tree = NULL;
	int r;

	if (!peek(scan))
		return explain(scan->reason, EINVAL,
			       "the document is empty; write at least {\"name\": \"NAME\"}");
	r = take_value(scan, &tree);
	if (r == 0 && peek(scan))
		r = refuse_here(scan, EINVAL, "there is more after the document's end",
				"apply one document at a time");
	if (r < 0)
		return blame_format(scan, r);

	scan->next = scan->text;
	r = scan_value(scan, (struct field){}, 0);
	if (r == 0)
		*out = TAKE_PTR(tree);
	return r;
}

int field_read_tree(const void *bytes, size_t size, struct json_object **tree,
		    struct reason *reason)
{
	_cleanup_(json_tokener_freep) struct json_tokener *tokener = NULL;
	_cleanup_(freep) char *text = NULL;
	struct scan scan = { .reason = reason };

	text = strndup(size ? bytes : "", size);
	/* json-c counts the innermost value as a level. */
	tokener = json_tokener_new_ex(MAX_DEPTH + 1);
	if (!text || !tokener)
		return explain_no_memory(reason);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_ALLOW_TRAILING_CHARS);

	scan.tokener = tokener;
	scan.text = text;
	scan.next = strchr(text, '\0');
	if (scan.next != text + size)
		return refuse_here(
			&scan, EINVAL, "there is a NUL byte",
			"save the document as UTF-8, not UTF-16, and leave out any terminator");
	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		scan.text += strlen(BYTE_ORDER_MARK);
	scan.next = scan.text;
	return read_text(&scan, tree);
}
