/* SPDX-License-Identifier: MIT */
/* Reading the JSON that verbsctl prints. */
#include "tests/system/verbsctl/document.h"

#include <check.h>
#include <json.h>
#include <stdlib.h>
#include <string.h>

#define ABSENT "(absent)"

const char *text_at(const char *json, const char *pointer)
{
	static char text[2048];
	struct json_tokener *tokener = json_tokener_new();
	struct json_object *document, *value;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	document = json_tokener_parse_ex(tokener, json, -1);
	ck_assert_msg(document, "not JSON: %.1500s", json);
	if (json_pointer_get(document, pointer, &value) == 0)
		snprintf(text, sizeof(text), "%s", value ? json_object_get_string(value) : "null");
	else
		snprintf(text, sizeof(text), ABSENT);
	json_object_put(document);
	json_tokener_free(tokener);
	return text;
}

const char *at(const struct program *program, const char *pointer)
{
	return text_at(program->out, pointer);
}

long long number_at(const struct program *program, const char *pointer)
{
	const char *text = at(program, pointer);
	char *rest;
	const long long number = strtoll(text, &rest, 10);

	ck_assert_msg(rest != text && !*rest, "%s is %s", pointer, text);
	return number;
}

const char *where(const struct program *program, const char *pointer, const char *key,
		  const char *value, const char *member)
{
	for (int i = 0;; i++) {
		char path[128];

		snprintf(path, sizeof(path), "%s/%d", pointer, i);
		ck_assert_msg(strcmp(at(program, path), ABSENT) != 0, "no %s is %s in %.1500s", key,
			      value, program->out);
		snprintf(path, sizeof(path), "%s/%d/%s", pointer, i, key);
		if (strcmp(at(program, path), value) == 0) {
			snprintf(path, sizeof(path), "%s/%d/%s", pointer, i, member);
			return at(program, path);
		}
	}
}
