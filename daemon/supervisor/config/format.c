/* SPDX-License-Identifier: MIT */
/* Which format a text is in, so that a refusal can say so. */
#include "daemon/supervisor/config/format.h"

#include <ctype.h>
#include <string.h>

#define SPACES " \t\r\n"

static const char *skip_comments(const char *text)
{
	text += strspn(text, SPACES);
	while (*text == '#' || *text == ';') {
		text += strcspn(text, "\r\n");
		text += strspn(text, SPACES);
	}
	return text;
}

enum format format_guess(const char *text)
{
	const char *start = skip_comments(text);
	const char *second = *start ? start + 1 + strspn(start + 1, SPACES) : start;
	const char *after_word = start + strcspn(start, SPACES ":=");
	const char sign = after_word[strspn(after_word, " \t")];

	switch (*start) {
	case '{':
		return isalpha((unsigned char)*second) ? FORMAT_YAML : FORMAT_JSON;
	case '[':
		return isalpha((unsigned char)second[*second == '[']) ? FORMAT_INI : FORMAT_JSON;
	case '<':
		return FORMAT_XML;
	default:
		break;
	}
	if (strncmp(start, "---", 3) == 0 || strncmp(start, "- ", 2) == 0 ||
	    strncmp(start, "%YAML", 5) == 0 || sign == ':')
		return FORMAT_YAML;
	return sign == '=' ? FORMAT_INI : FORMAT_UNKNOWN;
}

const char *format_name(enum format format)
{
	static const char *const names[] = {
		[FORMAT_UNKNOWN] = "plain text", [FORMAT_INI] = "INI or TOML",
		[FORMAT_JSON] = "JSON",		 [FORMAT_XML] = "XML",
		[FORMAT_YAML] = "YAML",
	};

	return names[format];
}
