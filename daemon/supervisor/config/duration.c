/* SPDX-License-Identifier: MIT */
/* Spans of time, as people type and read them. */
#include "daemon/supervisor/config/duration.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macro.h"

#define DIGITS "0123456789"

/* In lower case alone, since "M" is a month to systemd. The first word is the one printed. */
static const struct {
	uint64_t milliseconds;
	const char *words[5];
} units[] = {
	{ MSEC_PER_DAY, { "d", "day", "days" } },
	{ 3600000, { "h", "hr", "hour", "hours" } },
	{ 60000, { "min", "m", "mins", "minute", "minutes" } },
	{ 1000, { "s", "sec", "secs", "second", "seconds" } },
	{ 1, { "ms" } },
};

/* Returns the milliseconds in the unit that `*text` starts with, or 0. */
static uint64_t take_unit(const char **text)
{
	const char *word = *text + strspn(*text, " ");
	const size_t length = strcspn(word, DIGITS " ");

	*text = word + length + strspn(word + length, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (size_t w = 0; w < ARRAY_SIZE(units[i].words) && units[i].words[w]; w++)
			if (strlen(units[i].words[w]) == length &&
			    strncmp(word, units[i].words[w], length) == 0)
				return units[i].milliseconds;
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

int duration_parse(const char *text, uint64_t *milliseconds, const char **advice)
{
	uint64_t total = 0;

	do {
		const size_t digits = strspn(text, DIGITS);
		const uint64_t whole = strtoull(text, NULL, 10);
		uint64_t hundredths, unit;

		text += digits;
		hundredths = take_hundredths(&text);
		unit = take_unit(&text);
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

	*milliseconds = total;
	return 0;
}

struct quantity_text duration_text(uint64_t milliseconds)
{
	struct quantity_text out;
	size_t i = 0;

	while (milliseconds % units[i].milliseconds != 0)
		i++;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", milliseconds / units[i].milliseconds,
		 units[i].words[0]);
	return out;
}
