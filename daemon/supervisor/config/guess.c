/* SPDX-License-Identifier: MIT */
/* What someone may have meant, so that a refusal can say so: another word, or another format. */
#include "daemon/supervisor/config/guess.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macro.h"

#define WORD_MAX 32

/* Levenshtein's distance between the first WORD_MAX letters of each. `known` is in lower case. */
static size_t edit_distance(const char *typed, const char *known)
{
	const size_t length = strnlen(known, WORD_MAX);
	size_t row[WORD_MAX + 1];

	for (size_t k = 0; k <= length; k++)
		row[k] = k;
	for (size_t t = 0; t < WORD_MAX && typed[t]; t++) {
		size_t diagonal = row[0]++;

		for (size_t k = 1; k <= length; k++) {
			const size_t replaced =
				diagonal + (tolower((unsigned char)typed[t]) != known[k - 1]);
			const size_t shifted = MIN(row[k - 1], row[k]) + 1;

			diagonal = row[k];
			row[k] = MIN(replaced, shifted);
		}
	}
	return row[length];
}

/* What other programs call our keys. Those that start with "max_" are here without it. */
static const struct {
	const char *typed, *known;
} synonyms[] = {
	{ "uid", "user" },	     { "uid", "users" },	 { "uids", "user" },
	{ "uids", "users" },	     { "username", "user" },	 { "username", "users" },
	{ "owner", "user" },	     { "members", "users" },	 { "parent", "tenant" },
	{ "expires", "ttl" },	     { "timeout", "ttl" },	 { "lifetime", "ttl" },
	{ "quotas", "limits" },	     { "resources", "limits" },	 { "timeout", "worker_timeout" },
	{ "cpuset", "cpus" },	     { "affinity", "cpus" },	 { "cores", "cpus" },
	{ "nic", "devices" },	     { "nics", "devices" },	 { "hca", "devices" },
	{ "gid_index", "gid" },	     { "sl", "service_levels" }, { "tos", "traffic_classes" },
	{ "tc", "traffic_classes" }, { "memlock", "pinned" },	 { "mem", "memory" },
	{ "bw", "bandwidth" },	     { "id", "name" },		 { "user_id", "user" },
	{ "listen", "ports" },	     { "port_range", "ports" },	 { "connections", "cm_ids" },
	{ "runAsUser", "user" },     { "ttl_seconds", "ttl" },	 { "ttlSeconds", "ttl" },
};

static const char *without_max(const char *key)
{
	return strncasecmp(key, "max_", 4) == 0 ? key + 4 : key;
}

static bool is_synonym(const char *typed, const char *known)
{
	typed = without_max(typed);
	known = without_max(known);
	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		if (strcasecmp(typed, synonyms[i].typed) == 0 &&
		    strcmp(known, synonyms[i].known) == 0)
			return true;
	return strcasecmp(typed, known) == 0;
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
	const size_t distance =
		is_synonym(suggestion->typed, known) ? 0 : edit_distance(suggestion->typed, known);
	/* With two letters changed, a short word is any other. */
	const size_t farthest = strlen(suggestion->typed) > 4 ? 2 : 1;
	const size_t used = strlen(suggestion->all);

	snprintf(suggestion->all + used, sizeof(suggestion->all) - used, "%s%s",
		 used ? ", " : "write one of ", known);

	if (distance > farthest || (*suggestion->nearest && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	snprintf(suggestion->nearest, sizeof(suggestion->nearest), "did you mean \"%s\"?", known);
}

const char *suggestion_text(const struct suggestion *suggestion)
{
	return *suggestion->nearest ? suggestion->nearest : suggestion->all;
}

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
