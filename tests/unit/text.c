/* SPDX-License-Identifier: MIT */
/* Escaping text, and reading and writing sizes. */
#include <errno.h>

#include "base/quantity.h"
#include "base/text.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"

static const struct {
	const char *raw, *shown;
} escapes[] = {
	{ "caf\u00e9 \u4e2d \U0001f600", "caf\u00e9 \u4e2d \U0001f600" },
	{ "a\nb\t\033[2J\x7f", "a\\x0ab\\x09\\x1b[2J\\x7f" },
	{ "\\x41", "\\\\x41" },
	{ "\xff\x80", "\\xff\\x80" },
	{ "cut \xe4\xb8", "cut \\xe4\\xb8" },
	{ "overlong \xc0\xaf", "overlong \\xc0\\xaf" },
	{ "surrogate \xed\xa0\x80", "surrogate \\xed\\xa0\\x80" },
	{ "too high \xf4\x90\x80\x80", "too high \\xf4\\x90\\x80\\x80" },
	{ "\xc2\x9b", "\\xc2\\x9b" },
	{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
};

START_TEST(text_stays_text)
{
	char out[128];

	ck_assert_str_eq(text_escape(escapes[_i].raw, out, sizeof(out)), escapes[_i].shown);
}
END_TEST

START_TEST(text_is_cut_between_characters)
{
	char out[4];

	ck_assert_str_eq(text_escape("a\u00e9b", out, sizeof(out)), "a\u00e9");
	ck_assert_str_eq(text_escape("ab\u00e9", out, sizeof(out)), "ab");
	ck_assert_str_eq(text_escape("\n", out, sizeof(out)), "");
}
END_TEST

static const struct {
	const char *text;
	uint64_t bytes;
} sizes[] = {
	{ "16G", 16 * GIB },	   { "16 GiB", 16 * GIB },    { "16gib", 16 * GIB },
	{ "16\tGi", 16 * GIB },	   { "1.5 GiB", 1536 * MIB }, { "0.25m", 256 * KIB },
	{ "4096", 4096 },	   { "010 bytes", 10 },	      { "0 B", 0 },
	{ "8 PiB", QUANTITY_MAX },
};

START_TEST(a_size_means_what_it_looks_like)
{
	const char *advice;
	uint64_t bytes, again;

	ck_assert_int_eq(quantity_parse_size(sizes[_i].text, &bytes, &advice), 0);
	ck_assert_uint_eq(bytes, sizes[_i].bytes);
	ck_assert_int_eq(quantity_parse_size(quantity_size(bytes).text, &again, &advice), 0);
	ck_assert_uint_eq(again, bytes);
}
END_TEST

static const struct {
	const char *text, *advice;
} bad_sizes[] = {
	{ "16 GB", "1000s" },
	{ "1,024 MiB", "separator" },
	{ "1.024 MiB", "separator" },
	{ "1.5", "add a unit" },
	{ "-1", "a number" },
	{ "", "a number" },
	{ "16 Gbit", "one of" },
	{ "16 GiBs", "one of" },
	{ "0x10", "one of" },
	{ "8.01 PiB", "at most" },
	{ "9007199254740993", "at most" },
	{ "18446744073709551617", "at most" },
};

START_TEST(a_doubtful_size_gets_advice)
{
	const char *advice;
	uint64_t bytes;

	ck_assert_int_eq(quantity_parse_size(bad_sizes[_i].text, &bytes, &advice), -EINVAL);
	assert_contains(advice, bad_sizes[_i].advice);
}
END_TEST

START_TEST(sizes_are_rounded_for_tables)
{
	ck_assert_str_eq(quantity_rounded_size(1023).text, "1023 B");
	ck_assert_str_eq(quantity_rounded_size(1536 * KIB).text, "1.5 MiB");
	ck_assert_str_eq(quantity_rounded_size(4 * GIB).text, "4 GiB");
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("text");
	TCase *tests = tcase_create("text");

	tcase_add_loop_test(tests, text_stays_text, 0, ARRAY_SIZE(escapes));
	tcase_add_test(tests, text_is_cut_between_characters);
	tcase_add_loop_test(tests, a_size_means_what_it_looks_like, 0, ARRAY_SIZE(sizes));
	tcase_add_loop_test(tests, a_doubtful_size_gets_advice, 0, ARRAY_SIZE(bad_sizes));
	tcase_add_test(tests, sizes_are_rounded_for_tables);
	suite_add_tcase(suite, tests);
	return tap_run(suite);
}
