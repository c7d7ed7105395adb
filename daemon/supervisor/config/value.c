/* SPDX-License-Identifier: MIT */
/* The types of value that a key can have. */
#include "daemon/supervisor/config/value.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/quantity.h"
#include "daemon/supervisor/config/guess.h"
#include "proto/link.pb-c.h"

char *value_unwrap(char *text)
{
	char *end;

	text += strspn(text, " \t");
	end = strchr(text, '\0');
	while (end > text && isblank((unsigned char)end[-1]))
		*--end = '\0';
	if ((*text != '"' && *text != '\'') || strchr(text + 1, *text) != end - 1)
		return text;
	end[-1] = '\0';
	return text + 1;
}

char *value_unbracket(char *text)
{
	char *end = strchr(text, ']');

	if (*text != '[' || !end || end[1])
		return text;
	*end = '\0';
	return text + 1;
}

char *value_next_item(char **text)
{
	for (char *item; (item = strsep(text, ", \t"));)
		if (*item)
			return value_unwrap(item);
	return NULL;
}

bool value_means_no_limit(const char *text)
{
	/* Those of ulimit, systemd, cgroups and tc. */
	static const char *const words[] = { "unlimited", "infinity", "max", "inf", "infinite" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return true;
	return false;
}

static int parse_size_or_share(const char *text, uint64_t *bytes, const char **advice)
{
	struct decimal percent;
	const char *rest = decimal_scan(text, &percent);

	if (!strchr(text, '%'))
		return quantity_parse_size(text, bytes, advice);
	if (rest == text || strcmp(rest + strspn(rest, " \t"), "%") != 0 ||
	    percent.whole > 100U - (percent.hundredths > 0)) {
		*advice =
			"write a share of the host's memory from 0% to 100%, with at most two decimals after a point, such as 12.5%";
		return -EINVAL;
	}
	*bytes = decimal_times(percent, (uint64_t)sysconf(_SC_PHYS_PAGES)) / 100 *
		 (uint64_t)getpagesize();
	return 0;
}

struct quantity_kind {
	const char *noun;
	int (*parse)(const char *text, uint64_t *value, const char **advice);
	struct quantity_text (*show)(uint64_t value);
	/* QUANTITY_MAX is "unlimited". */
	bool is_limit;
};

static int parse_quantity(const struct value_type *type, char *text, void *field,
			  struct reason *reason)
{
	const struct quantity_kind *kind = type->data;
	const char *advice;

	if (kind->is_limit && value_means_no_limit(text)) {
		*(uint64_t *)field = QUANTITY_MAX;
		return 0;
	}
	if (kind->parse(text, field, &advice) == 0)
		return 0;
	/* "none" and "off" could mean nothing or everything, and -1 may be a template's slip. */
	return explain(
		reason, EINVAL, "cannot take \"%.80s\" as a %s; %s%s", text, kind->noun, advice,
		kind->is_limit && !isdigit((unsigned char)*text) ? "; or write \"unlimited\"" : "");
}

struct quantity_text value_show(const struct value_type *type, uint64_t value)
{
	const struct quantity_kind *kind = type->data;

	if (kind->is_limit && value == QUANTITY_MAX)
		return (struct quantity_text){ "unlimited" };
	return kind->show(value);
}

static void print_quantity(const struct value_type *type, const char *key, const void *field,
			   FILE *stream)
{
	fprintf(stream, "%s = %s\n", key, value_show(type, *(const uint64_t *)field).text);
}

bool value_means_never(const char *text)
{
	return strcasecmp(text, "never") == 0 || value_means_no_limit(text);
}

static int parse_timeout(const char *text, uint64_t *milliseconds, const char **advice)
{
	uint64_t usec = 0;

	if (!value_means_never(text) &&
	    (duration_parse_seconds(text, &usec, advice) < 0 || usec < USEC_PER_SEC)) {
		*advice = "write 1s or more, such as \"30s\" or \"2min\", or \"never\"";
		return -EINVAL;
	}
	*milliseconds = usec / USEC_PER_MSEC;
	return 0;
}

static struct quantity_text show_timeout(uint64_t milliseconds)
{
	return milliseconds ? duration_text(milliseconds * USEC_PER_MSEC)
			    : (struct quantity_text){ "never" };
}

#define QUANTITY_OF(...)                                                      \
	{                                                                     \
		parse_quantity, print_quantity, &(const struct quantity_kind) \
		{                                                             \
			__VA_ARGS__                                           \
		}                                                             \
	}

const struct value_type value_timeout = QUANTITY_OF("timeout", parse_timeout, show_timeout);
const struct value_type value_count = QUANTITY_OF("count", quantity_parse_count, quantity_count);
const struct value_type value_size = QUANTITY_OF("size", parse_size_or_share, quantity_size);
const struct value_type value_count_limit =
	QUANTITY_OF("count", quantity_parse_count, quantity_count, true);
const struct value_type value_size_limit =
	QUANTITY_OF("size", parse_size_or_share, quantity_size, true);
const struct value_type value_bandwidth_limit =
	QUANTITY_OF("bandwidth", rate_parse_bandwidth, rate_bandwidth, true);
const struct value_type value_rate_limit =
	QUANTITY_OF("rate", rate_parse_frequency, rate_frequency, true);

/* A list of them ends with zeroes. protobuf-c makes each of its enums an int. */
struct choice {
	const char *word;
	int value;
};

static int parse_choice(const struct value_type *type, char *text, void *field,
			struct reason *reason)
{
	struct suggestion suggestion = { .typed = text };

	for (const struct choice *choice = type->data; choice->word; choice++) {
		if (strcasecmp(text, choice->word) == 0) {
			*(int *)field = choice->value;
			return 0;
		}
		suggestion_offer(&suggestion, choice->word);
	}
	return explain(reason, EINVAL, "\"%.80s\" is not a choice; %s", text,
		       suggestion_text(&suggestion));
}

static void print_choice(const struct value_type *type, const char *key, const void *field,
			 FILE *stream)
{
	for (const struct choice *choice = type->data; choice->word; choice++)
		if (choice->value == *(const int *)field)
			fprintf(stream, "%s = %s\n", key, choice->word);
}

/* Any number of choices, whose values are bits. */
static int parse_choices(const struct value_type *type, char *text, void *field,
			 struct reason *reason)
{
	uint32_t bits = 0;

	text = value_unbracket(text);
	for (char *word; (word = value_next_item(&text));) {
		int bit = 0;
		const int r = parse_choice(type, word, &bit, reason);

		if (r < 0)
			return r;
		bits |= (uint32_t)bit;
	}
	*(uint32_t *)field = bits;
	return 0;
}

static void print_choices(const struct value_type *type, const char *key, const void *field,
			  FILE *stream)
{
	const uint32_t bits = *(const uint32_t *)field;
	const char *before = " = ";

	if (bits == 0)
		return;
	fputs(key, stream);
	for (const struct choice *choice = type->data; choice->word; choice++) {
		if (bits & (uint32_t)choice->value) {
			fprintf(stream, "%s%s", before, choice->word);
			before = ", ";
		}
	}
	fputc('\n', stream);
}

static const struct choice poll_modes[] = {
	{ "adaptive", VB__LINK__POLL_MODE__ADAPTIVE },
	{ "busy", VB__LINK__POLL_MODE__BUSY },
	{ "sleep", VB__LINK__POLL_MODE__SLEEP },
	{},
};

static const struct choice landlock_modes[] = {
	{ "required", VB__LINK__LANDLOCK_MODE__LANDLOCK_REQUIRED },
	{ "optional", VB__LINK__LANDLOCK_MODE__LANDLOCK_OPTIONAL },
	{},
};

static const struct choice odp_modes[] = {
	{ "auto", VB__LINK__ODP_MODE__AUTO },
	{ "native", VB__LINK__ODP_MODE__NATIVE },
	{ "off", VB__LINK__ODP_MODE__OFF },
	{},
};

static const struct choice soft_profiles[] = {
	{ "full", VB__LINK__SOFT_PROFILE__FULL },
	{ "bare", VB__LINK__SOFT_PROFILE__BARE },
	{},
};

static const struct choice habits[] = {
	{ "none", 0 },
	{ "no_query_qp", VB__LINK__HABIT__NO_QUERY_QP },
	{ "silent_flush", VB__LINK__HABIT__SILENT_FLUSH },
	{ "no_channel", VB__LINK__HABIT__NO_CHANNEL },
	{ "signalled_only", VB__LINK__HABIT__SIGNALLED_ONLY },
	{ "slow_commands", VB__LINK__HABIT__SLOW_COMMANDS },
	{ "no_solicited", VB__LINK__HABIT__NO_SOLICITED },
	{ "no_posts_in_error", VB__LINK__HABIT__NO_POSTS_IN_ERROR },
	{ "stray_completions", VB__LINK__HABIT__STRAY_COMPLETIONS },
	{},
};

const struct value_type value_poll = { parse_choice, print_choice, poll_modes };
const struct value_type value_landlock = { parse_choice, print_choice, landlock_modes };
const struct value_type value_odp = { parse_choice, print_choice, odp_modes };
const struct value_type value_soft = { parse_choice, print_choice, soft_profiles };
const struct value_type value_habits = { parse_choices, print_choices, habits };
