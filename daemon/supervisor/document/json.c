/* SPDX-License-Identifier: MIT */
/*
 * From a document's bytes to a tree. Even in its strict mode, json-c keeps the last of two equal
 * keys, cuts a key at \u0000, and takes keys in single quotes. So a second pass looks for those.
 */
#include "daemon/supervisor/document/json.h"

#include <errno.h>
#include <string.h>

#include "daemon/supervisor/config/format.h"
#include "daemon/supervisor/document/document.h"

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

	snprintf(cure, sizeof(cure), "a document has at most %d levels", DOCUMENT_MAX_DEPTH);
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

/* NOLINTNEXTLINE(misc-no-recursion): at most DOCUMENT_MAX_DEPTH deep */
static int scan_value(struct scan *scan, struct field field, int depth)
{
	_cleanup_(json_object_putp) struct json_object *keys = NULL;
	const char opening = peek(scan);
	size_t index = 0;

	if (opening != '{' && opening != '[')
		return scan_scalar(scan, &field);
	if (depth == DOCUMENT_MAX_DEPTH)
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

int document_read_json(const void *bytes, size_t size, struct json_object **tree,
		       struct reason *reason)
{
	_cleanup_(json_tokener_freep) struct json_tokener *tokener = NULL;
	_cleanup_(freep) char *text = NULL;
	struct scan scan = { .reason = reason };

	if (size > DOCUMENT_MAX_SIZE)
		return explain(reason, E2BIG, "the document has more than %d bytes; shorten it",
			       DOCUMENT_MAX_SIZE);
	text = strndup(size ? bytes : "", size);
	/* json-c counts the innermost value as a level. */
	tokener = json_tokener_new_ex(DOCUMENT_MAX_DEPTH + 1);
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
