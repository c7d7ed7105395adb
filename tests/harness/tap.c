/* SPDX-License-Identifier: MIT */
/* Turns Check's results into TAP. Check's own TAP knows neither skips nor loop indexes. */
#include "tests/harness/tap.h"

#include <err.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "tests/harness/scratch.h"

#define DEFAULT_TIMEOUT_SECONDS 120

/* The cases and tests of the program, by file and line. */
static struct tap_entry *entries;
static unsigned int reported, failed;

static void print_comment(const char *text)
{
	while (*text) {
		const size_t length = strcspn(text, "\n");

		printf("# %.*s\n", (int)length, text);
		text += length + (text[length] == '\n');
	}
}

void tap_report(bool passed, const char *name)
{
	printf("%s %u - %s\n", passed ? "ok" : "not ok", ++reported, name);
	fflush(stdout);
	failed += !passed;
}

/*
 * Check gives a test's name only in its log, as "FILE:LINE:VERDICT:CASE:TEST:INDEX: MESSAGE".
 * Returns the name of the next result there, and moves `log` past it.
 */
static char *take_name(const char **log, TestResult *result)
{
	_cleanup_(freep) char *key = format_string(":%s:", tr_tcname(result));
	const char *test = strstr(*log, key);
	const char *index = test ? strchr(test + strlen(key), ':') : NULL;
	const char *end = index ? strchr(index + 1, ':') : NULL;

	if (!end)
		errx(EXIT_FAILURE, "Check's log lacks a result of the case %s", tr_tcname(result));
	test += strlen(key);
	*log = end + strnlen(end, strlen(tr_msg(result)));

	if (index[1] == '0')
		return format_string("%s: %.*s", tr_tcname(result), (int)(index - test), test);
	return format_string("%s: %.*s[%.*s]", tr_tcname(result), (int)(index - test), test,
			     (int)(end - index - 1), index + 1);
}

static void report_result(TestResult *result, const char *name)
{
	const char *message = tr_msg(result);

	if (strncmp(message, TAP_SKIP_MARK, strlen(TAP_SKIP_MARK)) == 0) {
		printf("ok %u - %s %.*s\n", ++reported, name, (int)strcspn(message, "\n"), message);
		return;
	}

	tap_report(tr_rtype(result) == CK_PASS, name);
	if (tr_rtype(result) != CK_PASS) {
		printf("# %s:%d:\n", tr_lfile(result), tr_lno(result));
		print_comment(message);
	}
}

static void report_results(SRunner *runner)
{
	_cleanup_(freep) TestResult **results = srunner_results(runner);
	_cleanup_(freep) char *log = read_text_file(srunner_log_fname(runner));
	const char *position = log ? log : "";

	for (int i = 0; i < srunner_ntests_run(runner); i++) {
		_cleanup_(freep) char *name = take_name(&position, results[i]);

		report_result(results[i], name);
	}
}

static int show_log(const char *path, _unused_ const struct stat *status, int type,
		    _unused_ struct FTW *walk)
{
	_cleanup_(freep) char *text = NULL;

	if (type != FTW_F || fnmatch("*.log", path, 0) != 0)
		return 0;
	text = read_text_file(path);
	printf("# %s:\n", path);
	print_comment(text ? text : "");
	return 0;
}

TCase *tap_case(const char *name, double timeout_seconds, SFun set_up, SFun tear_down)
{
	TCase *tcase = tcase_create(name);

	tcase_set_timeout(tcase, timeout_seconds);
	tcase_add_checked_fixture(tcase, set_up, tear_down);
	return tcase;
}

void tap_run_suite(Suite *suite)
{
	_cleanup_(freep) char *outer = format_string("%s", scratch_parent());
	_cleanup_(freep) char *directory = scratch_create("verbsd-test");
	_cleanup_(freep) char *log = format_string("%s/results", directory);
	const unsigned int failed_before = failed;
	SRunner *runner = srunner_create(suite);

	fflush(stdout);
	setenv("TMPDIR", directory, 1);
	srunner_set_log(runner, log);
	srunner_run_all(runner, CK_SILENT);
	setenv("TMPDIR", outer, 1);

	report_results(runner);
	srunner_free(runner);
	if (failed > failed_before)
		nftw(directory, show_log, 16, FTW_PHYS);
	scratch_remove(directory);
	fflush(stdout);
}

int tap_finish(void)
{
	if (reported == 0) {
		puts("1..0 " TAP_SKIP_MARK "CK_RUN_SUITE, CK_RUN_CASE or the tags select no test");
		return EXIT_SUCCESS;
	}
	printf("1..%u\n", reported);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int tap_run(Suite *suite)
{
	tap_run_suite(suite);
	return tap_finish();
}

static bool comes_before(const struct tap_entry *a, const struct tap_entry *b)
{
	const int order = strcmp(a->file, b->file);

	return order ? order < 0 : a->line < b->line;
}

/* Constructors run in no promised order. */
void tap_enrol(struct tap_entry *entry)
{
	struct tap_entry **place = &entries;

	while (*place && comes_before(*place, entry))
		place = &(*place)->next;
	entry->next = *place;
	*place = entry;
}

static TCase *add_case(Suite *suite, struct tap_case plan)
{
	TCase *tcase =
		tap_case(plan.name, plan.timeout > 0 ? plan.timeout : DEFAULT_TIMEOUT_SECONDS, NULL,
			 plan.clean_up);

	/* Check tears down in the reverse order. */
	tcase_add_checked_fixture(tcase, plan.set_up, plan.tear_down);
	suite_add_tcase(suite, tcase);
	return tcase;
}

static void run_one_by_one(struct tap_case plan, const struct tap_entry *tests,
			   const struct tap_entry *end)
{
	if (strcmp(getenv("CK_RUN_CASE") ?: plan.name, plan.name) != 0)
		return;
	for (; tests != end; tests = tests->next) {
		const struct tap_test test = tests->get_test();

		for (int i = test.from; !test.omit_if && i < test.to; i++) {
			Suite *suite = suite_create(plan.name);

			tcase_add_loop_test(add_case(suite, plan), test.test, i, i + 1);
			tap_run_suite(suite);
		}
	}
}

/* A Suite for each case, so that results are printed as they come. */
static void run_case(struct tap_case plan, const struct tap_entry *tests,
		     const struct tap_entry *end)
{
	Suite *suite;
	TCase *tcase;

	if (getenv("VERBSD_TEST_ONE_BY_ONE")) {
		run_one_by_one(plan, tests, end);
		return;
	}
	suite = suite_create(plan.name);
	tcase = add_case(suite, plan);
	for (; tests != end; tests = tests->next) {
		const struct tap_test test = tests->get_test();

		if (!test.omit_if)
			tcase_add_loop_test(tcase, test.test, test.from, test.to);
	}
	tap_run_suite(suite);
}

static void report_skipped_case(struct tap_case plan)
{
	const char *selected = getenv("CK_RUN_CASE");

	if (!selected || strcmp(selected, plan.name) == 0)
		printf("ok %u - %s " TAP_SKIP_MARK "%s\n", ++reported, plan.name, plan.skip);
}

void tap_run_cases(void)
{
	for (const struct tap_entry *entry = entries, *end; entry; entry = end) {
		struct tap_case plan;

		if (!entry->get_case)
			errx(EXIT_FAILURE, "%s:%d: no case is above this test", entry->file,
			     entry->line);
		end = entry->next;
		while (end && end->get_test && strcmp(end->file, entry->file) == 0)
			end = end->next;
		plan = entry->get_case();
		if (plan.omit_if)
			continue;
		if (plan.skip)
			report_skipped_case(plan);
		else
			run_case(plan, entry->next, end);
	}
}

void tap_list_cases(void)
{
	for (const struct tap_entry *entry = entries; entry; entry = entry->next)
		if (entry->get_case)
			puts(entry->get_case().name);
}

int tap_main(void)
{
	tap_run_cases();
	return tap_finish();
}

bool is_full_run(void)
{
	return *(getenv("VERBSD_TEST_FULL") ?: "");
}

void skip_unless_full_run(void)
{
	if (!is_full_run())
		tap_skip("it is slow, and runs with VERBSD_TEST_FULL=1");
}
