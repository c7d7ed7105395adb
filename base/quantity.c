/* SPDX-License-Identifier: MIT */
/* Counts and sizes, as people type and read them. */
#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/macro.h"

#define DIGITS "0123456789"

/* Each is 1024 times the one before. */
static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };

static int advise(const char **advice, const char *clause)
{
	*advice = clause;
	return -EINVAL;
}

int quantity_parse_count(const char *text, uint64_t *count, const char **advice)
{
	uint64_t value;

	if (!*text || text[strspn(text, DIGITS)])
		return advise(advice, "write a whole number in digits alone, such as 1024");
	value = strtoull(text, NULL, 10);
	if (value > QUANTITY_MAX)
		return advise(advice, "write at most 9007199254740992");
	*count = value;
	return 0;
}

/* Returns the unit's power of two. */
static int parse_unit(const char *text, const char **advice)
{
	if (!*text || strcasecmp(text, "byte") == 0 || strcasecmp(text, "bytes") == 0)
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strncasecmp(text, units[i], strlen(text)) == 0)
			return (int)(10 * i);
		if (i > 0 && toupper((unsigned char)*text) == *units[i] &&
		    strcasecmp(text + 1, "B") == 0)
			return advise(
				advice,
				"that unit may count in 1000s or in 1024s, so write KiB, MiB, GiB or TiB");
	}
	return advise(advice, "write a number and one of B, KiB, MiB, GiB and TiB, such as 16 GiB");
}

int quantity_parse_size(const char *text, uint64_t *bytes, const char **advice)
{
	const char *rest = text + strspn(text, DIGITS);
	const uint64_t whole = strtoull(text, NULL, 10);
	uint64_t hundredths = 0;
	int shift;

	if (rest == text)
		return advise(advice, "write a number and a unit, such as 16 GiB");
	if (*rest == '.' || *rest == ',') {
		/* Three digits could be thousands. */
		const size_t decimals = strspn(rest + 1, DIGITS);

		if (*rest == ',' || decimals < 1 || decimals > 2)
			return advise(
				advice,
				"write no thousands separator, and at most two decimals after a point, such as 1.5 GiB");
		hundredths = strtoull(rest + 1, NULL, 10) * (decimals == 1 ? 10 : 1);
		rest += 1 + decimals;
	}

	shift = parse_unit(rest + strspn(rest, " \t"), advice);
	if (shift < 0)
		return shift;
	if (shift == 0 && hundredths > 0)
		return advise(advice, "bytes are whole, so add a unit, such as 1.5 GiB");
	if (whole > (QUANTITY_MAX >> shift) - (hundredths > 0))
		return advise(advice, "write at most 8 PiB");
	*bytes = (whole << shift) + (hundredths << shift) / 100;
	return 0;
}

struct quantity_text quantity_count(uint64_t count)
{
	struct quantity_text out;

	snprintf(out.text, sizeof(out.text), "%" PRIu64, count);
	return out;
}

struct quantity_text quantity_size(uint64_t bytes)
{
	struct quantity_text out;
	size_t unit = 0;

	for (; bytes > 0 && bytes % KIB == 0 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= KIB;
	snprintf(out.text, sizeof(out.text), "%" PRIu64 " %s", bytes, units[unit]);
	return out;
}

struct quantity_text quantity_rounded_size(uint64_t bytes)
{
	struct quantity_text out;
	uint64_t scale = 1;
	size_t unit = 0;

	for (; bytes / scale >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
		scale *= KIB;
	snprintf(out.text, sizeof(out.text), "%.*f %s", bytes % scale != 0,
		 (double)bytes / (double)scale, units[unit]);
	return out;
}
