/* SPDX-License-Identifier: MIT */
/* The report is kept as JSON, and the text is drawn from that, so the two say the same. */
#include "client/selftest/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "client/core/json_output.h"
#include "client/selftest/scrub.h"

/* A broken device fails hundreds of tests in the same way. The JSON has them all. */
#define FAILURES_SHOWN 20

static const char *const outcome_names[] = {
	[OUTCOME_PASSED] = "passed",
	[OUTCOME_FAILED] = "failed",
	[OUTCOME_SKIPPED] = "skipped",
};

static struct json_object *document, *facts, *checks, *speeds, *tests, *failures, *skips,
	*unfinished;
static unsigned int counts[OUTCOME_COUNT];
static bool a_check_failed;

void results_begin(void)
{
	document = output_new_object();
	facts = add_object(document, "system");
	checks = add_array(document, "checks");
	speeds = add_array(document, "speeds");
	tests = add_object(document, "tests");
	failures = add_array(tests, "failures");
	skips = add_object(tests, "skips");
	unfinished = add_array(tests, "no_time_for");
}

static void add_scrubbed(struct json_object *parent, const char *key, const char *text)
{
	_cleanup_(freep) char *scrubbed = scrub(text);

	add_text(parent, key, scrubbed);
}

void results_add_fact(const char *key, const char *value)
{
	_cleanup_(freep) char *scrubbed = value && *value ? scrub_names(value) : NULL;

	add_text(facts, key, scrubbed);
}

void results_add_check(const char *check, enum outcome outcome, const char *format, ...)
{
	struct json_object *object = add_object(checks, NULL);
	_cleanup_(freep) char *message = NULL;
	va_list arguments;

	va_start(arguments, format);
	need(vasprintf(&message, format, arguments) >= 0);
	va_end(arguments);

	add_text(object, "check", check);
	add_text(object, "status", outcome_names[outcome]);
	add_scrubbed(object, "message", message);
	a_check_failed |= outcome == OUTCOME_FAILED;
}

void results_add_speed(const char *name, uint64_t direct_ns, uint64_t verbsd_ns)
{
	struct json_object *object = add_object(speeds, NULL);

	add_text(object, "name", name);
	add_count(object, "direct_ns", direct_ns);
	add_count(object, "verbsd_ns", verbsd_ns);
}

void results_add_pass(void)
{
	counts[OUTCOME_PASSED]++;
}

void results_add_skip(const char *reason)
{
	_cleanup_(freep) char *key = scrub(reason);

	counts[OUTCOME_SKIPPED]++;
	add_number(skips, key, json_object_get_int(json_object_object_get(skips, key)) + 1);
}

void results_add_failure(const char *test, const char *place, const char *message)
{
	struct json_object *object = add_object(failures, NULL);

	counts[OUTCOME_FAILED]++;
	add_text(object, "test", test);
	/* The directory is that of whoever built it. */
	add_text(object, "place", place ? basename(place) : NULL);
	add_scrubbed(object, "message", message);
}

void results_add_unfinished(const char *test_case)
{
	add_text(unfinished, NULL, test_case);
}

unsigned int results_count(enum outcome outcome)
{
	return counts[outcome];
}

/* NULL for null. */
static const char *text_at(const struct json_object *array, size_t index, const char *key)
{
	return json_object_get_string(
		json_object_object_get(json_object_array_get_idx(array, index), key));
}

static void print_facts(void)
{
	json_object_object_foreach(facts, key, value)
	{
		if (value)
			printf("%-13s%s\n", key, json_object_get_string(value));
	}
}

static void print_speeds(void)
{
	if (json_object_array_length(speeds) > 0)
		printf("\n%-24s%12s%12s%8s\n", "Time for each", "direct", "verbsd", "ratio");
	for (size_t i = 0; i < json_object_array_length(speeds); i++) {
		const double direct = strtod(text_at(speeds, i, "direct_ns"), NULL);
		const double verbsd = strtod(text_at(speeds, i, "verbsd_ns"), NULL);

		printf("  %-22s%9.2f us%9.2f us%8.2f\n", text_at(speeds, i, "name"),
		       direct / NSEC_PER_USEC, verbsd / NSEC_PER_USEC, verbsd / direct);
	}
}

static void print_tests(void)
{
	if (counts[OUTCOME_FAILED] > 0)
		puts("\nFailed tests");
	for (size_t i = 0; i < MIN(counts[OUTCOME_FAILED], FAILURES_SHOWN); i++)
		printf("  %s %s\n    %s\n", text_at(failures, i, "test"),
		       text_at(failures, i, "place") ?: "", text_at(failures, i, "message"));
	if (counts[OUTCOME_FAILED] > FAILURES_SHOWN)
		printf("  and %u more, which --json lists\n",
		       counts[OUTCOME_FAILED] - FAILURES_SHOWN);

	if (counts[OUTCOME_SKIPPED] > 0)
		puts("\nSkipped tests");
	json_object_object_foreach(skips, reason, count)
	{
		printf("%5d  %s\n", json_object_get_int(count), reason);
	}

	if (json_object_array_length(unfinished) == 0)
		return;
	fputs("\nThere was no time to finish these cases. To run them, add\n  --cases ", stdout);
	for (size_t i = 0; i < json_object_array_length(unfinished); i++)
		printf("%s%s", i ? "," : "",
		       json_object_get_string(json_object_array_get_idx(unfinished, i)));
	putchar('\n');
}

int results_print(bool json, bool was_interrupted, uint64_t duration_ns)
{
	const char *verdict = "passed";
	int status = EXIT_SUCCESS;

	if (a_check_failed) {
		verdict = "failed";
		status = EXIT_FAILURE;
	} else if (was_interrupted || counts[OUTCOME_PASSED] == 0) {
		verdict = "incomplete";
		status = EXIT_INCOMPLETE;
	}

	if (json) {
		for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
			add_count(tests, outcome_names[outcome], counts[outcome]);
		add_count(document, "duration_ns", duration_ns);
		add_text(document, "verdict", verdict);
		output_print(document);
		return status;
	}

	print_facts();
	putchar('\n');
	for (size_t i = 0; i < json_object_array_length(checks); i++)
		printf("%-13s%s: %s\n", text_at(checks, i, "check"), text_at(checks, i, "status"),
		       text_at(checks, i, "message"));
	print_speeds();
	print_tests();
	printf("\nSelftest %s, after %.0f s.\n", verdict, (double)duration_ns / NSEC_PER_SEC);
	json_object_put(document);
	return status;
}
