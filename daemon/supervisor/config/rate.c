/* SPDX-License-Identifier: MIT */
/* Rates, as people type and read them. */
#include "daemon/supervisor/config/rate.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/macro.h"

#define DIGITS "0123456789"

/* Each is 1000 times the one before. */
static const char *const prefixes[] = { "", "k", "M", "G", "T" };

/* A rate without its blanks and its "/s". */
struct rate_text {
	char amount[48];
	/* Within `amount`. */
	char *unit;
	bool said_per_second;
};

static int advise(const char **advice, const char *clause)
{
	*advice = clause;
	return -EINVAL;
}

static bool cut_suffix(char *text, const char *suffix)
{
	const size_t length = strlen(text), cut = strlen(suffix);

	if (length < cut || strcasecmp(text + length - cut, suffix) != 0)
		return false;
	text[length - cut] = '\0';
	return true;
}

/* Blanks are dropped from the unit alone, so that "1 000" is not taken for a number. */
static bool split(const char *text, struct rate_text *rate)
{
	static const char *const suffixes[] = { "/s", "/sec", "/second", "persecond", "ps" };
	size_t length = strspn(text, DIGITS ".,");

	*rate = (struct rate_text){};
	if (length == 0 || strlen(text) >= sizeof(rate->amount) || strpbrk(text + length, DIGITS))
		return false;
	memcpy(rate->amount, text, length);
	rate->unit = rate->amount + length;
	for (text += length; *text; text++)
		if (!isblank((unsigned char)*text))
			rate->amount[length++] = *text;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !rate->said_per_second; i++)
		rate->said_per_second = cut_suffix(rate->unit, suffixes[i]);
	return true;
}

/*
 * The bits in a unit that counts them, or 0. "Gb/s", "Gbps" and "Gib/s" are bits only in just that
 * letter case: "GB/s" is bytes, and so is "gbps" to tc(8).
 */
static uint64_t bits_in(const struct rate_text *rate)
{
	uint64_t decimal = 1, binary = 1;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++, decimal *= 1000, binary *= KIB) {
		const size_t length = strlen(prefixes[i]);
		const char *noun = rate->unit + length;
		bool is_binary;

		if (strncasecmp(rate->unit, prefixes[i], length) != 0)
			continue;
		is_binary = length > 0 && tolower((unsigned char)*noun) == 'i';
		noun += is_binary;
		if (strcasecmp(noun, "bit") == 0 || strcasecmp(noun, "bits") == 0 ||
		    (rate->said_per_second && isupper((unsigned char)*rate->unit) &&
		     strcmp(noun, "b") == 0))
			return is_binary ? binary : decimal;
	}
	return 0;
}

/* In "gib/s" no letter has its case, so the "b" does not say bits, as it does in "Gib/s". */
static bool counts_bytes(const char *unit)
{
	if (*unit && strcasecmp(unit + 1, "iB") == 0)
		return unit[2] == 'B' || islower((unsigned char)*unit);
	return strcmp(unit, "B") == 0 || strcasecmp(unit, "byte") == 0 ||
	       strcasecmp(unit, "bytes") == 0;
}

static int parse_bits(struct rate_text *rate, uint64_t scale, uint64_t *bytes, const char **advice)
{
	char *fraction = rate->amount;
	uint64_t whole, hundredths = 0;

	*rate->unit = '\0';
	if (quantity_parse_count(strsep(&fraction, "."), &whole, advice) < 0 ||
	    (fraction &&
	     (strlen(fraction) > 2 || quantity_parse_count(fraction, &hundredths, advice) < 0)))
		return advise(
			advice,
			"write no thousands separator, and at most two decimals after a point, such as 2.5 Gbit/s");
	if (fraction && strlen(fraction) == 1)
		hundredths *= 10;
	if (whole + (hundredths > 0) > QUANTITY_MAX * 8 / scale)
		return advise(advice, "write at most 8 PiB/s");
	*bytes = (whole * scale + hundredths * scale / 100) / 8;
	return 0;
}

int rate_parse_bandwidth(const char *text, uint64_t *bytes, const char **advice)
{
	struct rate_text rate;
	uint64_t value = 0;
	int r;

	if (!split(text, &rate))
		return advise(advice, "write a number and a unit, such as 10 Gbit/s or 1 GiB/s");
	if (bits_in(&rate))
		r = parse_bits(&rate, bits_in(&rate), &value, advice);
	else if (counts_bytes(rate.unit))
		r = quantity_parse_size(rate.amount, &value, advice);
	else
		r = advise(
			advice,
			"say whether it is bits or bytes: write kbit/s, Mbit/s, Gbit/s or Tbit/s, or KiB/s, MiB/s, GiB/s or TiB/s");
	if (r < 0)
		return r;
	if (value == 0)
		return advise(advice, "write at least 1 B/s, or \"unlimited\"");
	*bytes = value;
	return 0;
}

int rate_parse_frequency(const char *text, uint64_t *count, const char **advice)
{
	struct rate_text rate;
	uint64_t value;

	if (!split(text, &rate) || rate.amount[strspn(rate.amount, DIGITS)])
		return advise(advice, "write a whole number for each second, such as 100000/s");
	if (quantity_parse_count(rate.amount, &value, advice) < 0)
		return -EINVAL;
	if (value == 0)
		return advise(advice, "write at least 1/s, or \"unlimited\"");
	*count = value;
	return 0;
}

struct quantity_text rate_bandwidth(uint64_t bytes)
{
	struct quantity_text out;
	uint64_t bits = bytes * 8;
	size_t unit = 0;

	for (; bits > 0 && bits % 1000 == 0 && unit + 1 < ARRAY_SIZE(prefixes); unit++)
		bits /= 1000;
	if (unit > 1 || (unit == 1 && bytes % KIB != 0))
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " %sbit/s", bits, prefixes[unit]);
	else
		snprintf(out.text, sizeof(out.text), "%.29s/s", quantity_size(bytes).text);
	return out;
}

struct quantity_text rate_frequency(uint64_t count)
{
	struct quantity_text out;

	snprintf(out.text, sizeof(out.text), "%" PRIu64 "/s", count);
	return out;
}
