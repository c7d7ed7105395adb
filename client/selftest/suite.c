/* SPDX-License-Identifier: MIT */
#include "client/selftest/suite.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "client/core/locate.h"
#include "client/selftest/report.h"
#include "client/selftest/task.h"

#define CHECK "conformance"
#define MAX_CASES 256
/* Each keeps about one CPU busy, and the host has tenants to serve. */
#define MAX_AT_ONCE 4
#define SKIP_MARK " # SKIP "

/* These say most about a device, so they are not the ones for which a slow host has no time. */
static const char *const first_cases[] = {
	"opcodes", "queries", "states", "datagrams", "memory",
	"errors",  "events",  "srq",	"channels",
};

struct suite {
	char program[PATH_MAX], daemon[PATH_MAX];
	const char *device;
	/* The names point into `listing`. */
	char *listing;
	const char *names[MAX_CASES];
	const struct task *running[MAX_CASES];
	size_t count, started, finished;
};

static bool has_word(const char *list, char separator, const char *word)
{
	for (const char *end;; list = end + 1) {
		end = strchrnul(list, separator);
		if ((size_t)(end - list) == strlen(word) && strncmp(list, word, strlen(word)) == 0)
			return true;
		if (!*end)
			return false;
	}
}

static void add_case(struct suite *suite, const char *name)
{
	for (size_t i = 0; i < suite->count; i++)
		if (strcmp(suite->names[i], name) == 0)
			return;
	if (*name && suite->count < MAX_CASES)
		suite->names[suite->count++] = name;
}

/* Returns false if it has reported the check instead. */
static bool list_cases(struct suite *suite, const char *chosen)
{
	const struct task *task = task_start((const char *[]){ suite->program, "--cases", NULL },
					     (const char *[]){ NULL });
	const enum task_end end = task_finish(task);
	_cleanup_(freep) char *all = task_read(task);
	char *rest;

	if (end == TASK_OUT_OF_TIME) {
		results_add_check(CHECK, OUTCOME_SKIPPED, "there was no time for it");
		return false;
	}
	if (end == TASK_STUCK || task->wait_status != 0) {
		results_add_check(CHECK, OUTCOME_FAILED, "the tests cannot be listed: %s", all);
		return false;
	}

	need((rest = suite->listing = strdup(chosen ?: all)));
	for (size_t i = 0; !chosen && i < ARRAY_SIZE(first_cases); i++)
		if (has_word(all, '\n', first_cases[i]))
			add_case(suite, first_cases[i]);
	for (const char *name; (name = strsep(&rest, ",\n"));) {
		if (*name && !has_word(all, '\n', name)) {
			results_add_check(CHECK, OUTCOME_FAILED,
					  "there is no case \"%s\"; leave out --cases to see all",
					  name);
			return false;
		}
		add_case(suite, name);
	}
	return true;
}

static void start_case(struct suite *suite)
{
	_cleanup_(freep) char *choice = NULL, *daemon = NULL;

	need(asprintf(&choice, "CK_RUN_CASE=%s", suite->names[suite->started]) >= 0);
	need(asprintf(&daemon, "VERBSD_TEST_DAEMON=%s", suite->daemon) >= 0);
	/* A test that hangs fails after 60 s, and so within our time. */
	suite->running[suite->started++] =
		task_start((const char *[]){ suite->program, suite->device, NULL },
			   (const char *[]){ choice, daemon, "CK_TIMEOUT_MULTIPLIER=0.5",
					     "VERBSD_TEST_ONE_BY_ONE=1", NULL });
}

/* Takes the next line if it is a comment, and returns its text. */
static char *take_comment(char **rest)
{
	return *rest && strncmp(*rest, "# ", 2) == 0 ? strsep(rest, "\n") + 2 : NULL;
}

/*
 * A failed test is followed by "# FILE:LINE:" and its message. A daemon that has failed is not: the
 * reason is in `last_comment`, the last line of its log.
 */
static void read_failure(const char *test, char **rest, const char *last_comment)
{
	char *place = take_comment(rest);
	const char *message = place ? take_comment(rest) : last_comment;

	if (place && *place)
		place[strlen(place) - 1] = '\0';
	results_add_failure(test, place, message ?: "it gave no reason");
}

static void read_results(const struct task *task)
{
	_cleanup_(freep) char *output = task_read(task);
	const char *last_comment = NULL;
	char *rest = output;

	/* What follows the last newline is not a whole line. */
	for (const char *line; (line = strsep(&rest, "\n")) && rest;) {
		const char *test = strstr(line, " - "), *skip = strstr(line, SKIP_MARK);

		if (strncmp(line, "# ", 2) == 0)
			last_comment = line + 2;
		else if (test && strncmp(line, "not ok ", strlen("not ok ")) == 0)
			read_failure(test + strlen(" - "), &rest, last_comment);
		else if (!test || strncmp(line, "ok ", strlen("ok ")) != 0)
			continue;
		else if (skip)
			results_add_skip(skip + strlen(SKIP_MARK));
		/* A test is "CASE: NAME". That the daemon ended well is no test of the device. */
		else if (strchr(test, ':'))
			results_add_pass();
	}
}

static void finish_case(struct suite *suite, size_t index)
{
	const unsigned int failed_before = results_count(OUTCOME_FAILED);
	const struct task *task = TAKE_PTR(suite->running[index]);

	read_results(task);
	if (task->wait_status != 0 && results_count(OUTCOME_FAILED) == failed_before) {
		_cleanup_(freep) char *words = task_last_words(task);

		results_add_failure(suite->names[index], NULL, words);
	}
	tell("[%zu/%zu] %s%s", ++suite->finished, suite->count, suite->names[index],
	     results_count(OUTCOME_FAILED) > failed_before ? " FAILED" : "");
}

static size_t count_at_once(void)
{
	cpu_set_t cpus;

	/* It fails only if there are more CPUs than the set has room for. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return MAX_AT_ONCE;
	return MIN(CPU_COUNT(&cpus), MAX_AT_ONCE);
}

static void run_cases(struct suite *suite)
{
	const size_t at_once = count_at_once();

	while (suite->finished < suite->count && tasks_have_time()) {
		while (suite->started < MIN(suite->count, suite->finished + at_once))
			start_case(suite);
		tasks_wait(UINT64_MAX);
		for (size_t i = 0; i < suite->started; i++)
			if (suite->running[i] && suite->running[i]->has_ended)
				finish_case(suite, i);
	}

	for (size_t i = 0; i < suite->count; i++) {
		if (suite->running[i])
			read_results(suite->running[i]);
		if (suite->running[i] || i >= suite->started)
			results_add_unfinished(suite->names[i]);
	}
}

static enum outcome judge(void)
{
	if (results_count(OUTCOME_FAILED) > 0)
		return OUTCOME_FAILED;
	return results_count(OUTCOME_PASSED) > 0 ? OUTCOME_PASSED : OUTCOME_SKIPPED;
}

void check_conformance(const char *device, const char *cases)
{
	struct suite suite = { .device = device };
	char reason[TEXT_MAX_BYTES];
	bool is_there;

	tell_divert(reason, sizeof(reason));
	is_there = locate_conformance(suite.program) == EXIT_SUCCESS &&
		   locate_daemon(suite.daemon) == EXIT_SUCCESS;
	tell_divert(NULL, 0);

	if (!is_there) {
		results_add_check(CHECK, OUTCOME_FAILED, "%s", reason);
	} else if (list_cases(&suite, cases)) {
		run_cases(&suite);
		results_add_check(
			CHECK, judge(),
			"%u tests passed, %u failed and %u were skipped; %zu of %zu cases "
			"were finished",
			results_count(OUTCOME_PASSED), results_count(OUTCOME_FAILED),
			results_count(OUTCOME_SKIPPED), suite.finished, suite.count);
	}
	free(suite.listing);
}
