/* SPDX-License-Identifier: MIT */
/* Spans of time, as people type and read them. */
#include "base/duration.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macro.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

/* The first word is the one printed. */
static const struct {
	uint64_t usec;
	const char *words[6];
} units[] = {
	{ USEC_PER_DAY, { "d", "day", "days" } },
	{ 3600 * USEC_PER_SEC, { "h", "hr", "hrs", "hour", "hours" } },
	{ 60 * USEC_PER_SEC, { "min", "m", "mins", "minute", "minutes" } },
	{ USEC_PER_SEC, { "s", "sec", "secs", "second", "seconds" } },
	{ USEC_PER_MSEC, { "ms", "msec" } },
	{ 1, { "us", "usec" } },
	/* Last, so that it is never printed. */
	{ 7 * USEC_PER_DAY, { "w", "week", "weeks" } },
};

/* Returns the microseconds in the unit that `*text` starts with, or 0. */
static uint64_t take_unit(const char **text)
{
	const char *word = *text + strspn(*text, BLANKS);
	const size_t length = strcspn(word, DIGITS BLANKS);

	*text = word + length + strspn(word + length, BLANKS);
	/* That is a month to systemd. */
	if (length == 1 && *word == 'M')
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (size_t w = 0; w < ARRAY_SIZE(units[i].words) && units[i].words[w]; w++)
			if (strlen(units[i].words[w]) == length &&
			    strncasecmp(word, units[i].words[w], length) == 0)
				return units[i].usec;
	return 0;
}

/* Three decimals could be thousands: those are left for take_unit() to refuse. */
static uint64_t take_hundredths(const char **text)
{
	const size_t decimals = **text == '.' ? strspn(*text + 1, DIGITS) : 0;
	uint64_t hundredths;

	if (decimals < 1 || decimals > 2)
		return 0;
	hundredths = strtoull(*text + 1, NULL, 10) * (decimals == 1 ? 10 : 1);
	*text += 1 + decimals;
	return hundredths;
}

/* `implied` is the unit of a number that stands alone, or 0. */
static int parse(const char *text, uint64_t implied, uint64_t *usec, const char **advice)
{
	uint64_t total = 0;

	do {
		const size_t digits = strspn(text, DIGITS);
		const uint64_t whole = strtoull(text, NULL, 10);
		uint64_t hundredths, unit;

		text += digits;
		hundredths = take_hundredths(&text);
		unit = *text ? take_unit(&text) : implied;
		implied = 0;
		if (digits == 0 || unit == 0) {
			*advice =
				"write a number and one of ms, s, min, h and d, such as \"10min\"";
			return -EINVAL;
		}
		if (whole >= (QUANTITY_MAX - total) / unit) {
			*advice = "write a shorter time";
			return -EINVAL;
		}
		total += whole * unit + hundredths * unit / 100;
	} while (*text);

	*usec = total;
	return 0;
}

int duration_parse(const char *text, uint64_t *usec, const char **advice)
{
	return parse(text, 0, usec, advice);
}

int duration_parse_seconds(const char *text, uint64_t *usec, const char **advice)
{
	return parse(text, USEC_PER_SEC, usec, advice);
}

struct quantity_text duration_text(uint64_t usec)
{
	struct quantity_text out;
	size_t i = 0;

	while (usec % units[i].usec != 0)
		i++;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", usec / units[i].usec,
		 units[i].words[0]);
	return out;
}
