/* SPDX-License-Identifier: MIT */
#include "client/selftest/scrub.h"

#include <ctype.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "client/core/command.h"

struct secret {
	struct secret *next;
	const char *mask;
	char name[];
};

/* The first group of a pattern is what comes before the secret, and stays. */
static const struct pattern {
	const char *expression, *mask;
} patterns[] = {
	{ "(^|[^[:alnum:]>_.~-])[.~]*/[^][:space:]\"',;:)]+", "<path>" },
	{ "(^|[^[:alnum:]])[0-9a-f]*((:[0-9a-f]*){3,}|::[0-9a-f]*)"
	  "(\\.[0-9]+){0,3}(%[[:alnum:]_.-]+)?",
	  "<address>" },
	{ "()[0-9]+(\\.[0-9]+){3}", "<address>" },
	/* A GUID or a GID may be printed as one number, even within a device's name. */
	{ "()(0x)?[0-9a-f]{12,}", "<number>" },
	{ "(\\<[ds]?lid( ==)? )(0x[0-9a-f]+|[0-9]+)", "<address>" },
};

static const char *const public_paths[] = { "/dev/infiniband", "/dev/udmabuf", "/sys/" };

/* The longest is first, since a home directory has the user's name in it. */
static struct secret *secrets;

void scrub_learn(const char *name, const char *mask)
{
	struct secret **place = &secrets, *secret;

	/* These say nothing of a host, and advice needs them. */
	if (!name || !*name || strcmp(name, "root") == 0 || strcmp(name, "verbsd") == 0 ||
	    strcmp(name, "/") == 0)
		return;
	while (*place && strlen((*place)->name) > strlen(name))
		place = &(*place)->next;
	need((secret = malloc(sizeof(*secret) + strlen(name) + 1)));
	secret->next = *place;
	secret->mask = mask;
	memcpy(secret->name, name, strlen(name) + 1);
	*place = secret;
}

void scrub_learn_host(void)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	scrub_learn(host, "<host>");
	host[strcspn(host, ".")] = '\0';
	scrub_learn(host, "<host>");

	scrub_learn(getenv("USER"), "<user>");
	scrub_learn(getenv("LOGNAME"), "<user>");
	scrub_learn(getenv("SUDO_USER"), "<user>");
	/* The pattern of a path would stop at a blank. */
	scrub_learn(getenv("HOME"), "/home");
	scrub_learn(getenv("TMPDIR"), "/tmp");
}

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static const struct secret *secret_at(const char *text)
{
	for (const struct secret *secret = secrets; secret; secret = secret->next) {
		const size_t length = strlen(secret->name);

		if (strncasecmp(text, secret->name, length) == 0 && !is_in_word(text[length]))
			return secret;
	}
	return NULL;
}

char *scrub_names(const char *text)
{
	char *result;
	size_t size;
	FILE *stream = open_memstream(&result, &size);

	need(stream);
	for (const char *at = text; *at;) {
		const struct secret *secret =
			at > text && is_in_word(at[-1]) ? NULL : secret_at(at);

		if (secret) {
			fputs(secret->mask, stream);
			at += strlen(secret->name);
		} else {
			fputc(*at++, stream);
		}
	}
	need(fclose(stream) == 0);
	return result;
}

static bool is_public(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(public_paths); i++)
		if (strncmp(text, public_paths[i], strlen(public_paths[i])) == 0)
			return true;
	return false;
}

static char *replace(const char *text, const struct pattern *pattern)
{
	regmatch_t match[2];
	regex_t regex;
	char *result;
	size_t size;
	FILE *stream = open_memstream(&result, &size);

	need(stream && regcomp(&regex, pattern->expression, REG_EXTENDED | REG_ICASE) == 0);
	for (int flags = 0; regexec(&regex, text, ARRAY_SIZE(match), match, flags) == 0;
	     flags = REG_NOTBOL) {
		if (is_public(text + match[1].rm_eo))
			fprintf(stream, "%.*s", (int)match[0].rm_eo, text);
		else
			fprintf(stream, "%.*s%s", (int)match[1].rm_eo, text, pattern->mask);
		text += match[0].rm_eo;
	}
	fputs(text, stream);
	regfree(&regex);
	need(fclose(stream) == 0);
	return result;
}

char *scrub(const char *text)
{
	char *result = scrub_names(text);

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		_cleanup_(freep) char *before = result;

		result = replace(before, &patterns[i]);
	}
	return result;
}
