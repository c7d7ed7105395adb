/* SPDX-License-Identifier: MIT */
/*
 * Runs Check tests and prints TAP, one line for each test. A file of tests looks like this:
 *
 *	TEST_CASE("sums", .set_up = clear_total);
 *
 *	TEST(zero_adds_nothing)
 *	{
 *		...
 *	}
 *
 * A test belongs to the case above it, and runs in a process of its own. Nothing else has to name
 * it, and the program needs no main(). Check's variables work, so CK_RUN_CASE selects a case and
 * CK_FORK=no suits a debugger. Results are printed after each case, or with VERBSD_TEST_ONE_BY_ONE
 * after each test, for a reader that may not wait for the end.
 *
 * The tests of a case get a TMPDIR of their own. Files named *.log that they leave in it are shown
 * if a test failed, and then it is removed.
 */
#pragma once

#include <check.h>
#include <stdbool.h>

#include "base/macro.h"

struct tap_case {
	const char *name;
	double timeout; /* In seconds, for each test. 0 means 120. */
	/* These run around each test, in this order. Any may be NULL. */
	SFun set_up, tear_down, clean_up;
	bool omit_if; /* The case does not apply to this run. */
	const char *skip; /* If not NULL, why none of its tests can run. */
};

struct tap_test {
	const TTest *test;
	int from, to;
	bool omit_if;
};

/*
 * Further arguments are members of those structs. All arguments are evaluated in tap_main(), so
 * they may depend on what a main() has found on the command line.
 */
#define TEST_CASE(...) TAP_CASE_AT(__LINE__, __VA_ARGS__)
#define TEST(name, ...) TEST_LOOP(name, 0, 1, __VA_ARGS__)
/* Runs once for each index `_i` of an array. */
#define TEST_EACH(name, array, ...) TEST_LOOP(name, 0, ARRAY_SIZE(array), __VA_ARGS__)
/* Runs once for each `_i` from `from` to just below `to`. */
#define TEST_LOOP(name, from, to, ...)                                   \
	static const TTest *name;                                        \
	TAP_ENROL(get_test, tap_test, name, name, from, to, __VA_ARGS__) \
	START_TEST(name)

/* Runs every case of the program, and returns the exit status. It is the default main(). */
int tap_main(void);

/* The parts of tap_main(), for a program with results of its own. */
void tap_run_cases(void);
void tap_run_suite(Suite *suite);
void tap_report(bool passed, const char *name);
int tap_finish(void);

/* Prints the name of each case. */
void tap_list_cases(void);

/* In place of tap_main(), for a suite that was put together with Check's own calls. Frees it. */
int tap_run(Suite *suite);
/* A case for such a suite. Either function may be NULL. */
TCase *tap_case(const char *name, double timeout_seconds, SFun set_up, SFun tear_down);

#define TAP_SKIP_MARK "# SKIP "

/* Ends the running test, or its set-up, as skipped. Takes a literal printf format. */
#define tap_skip(...) ck_abort_msg(TAP_SKIP_MARK __VA_ARGS__)

/* Whether VERBSD_TEST_FULL asks for the slow tests too. */
bool is_full_run(void);
void skip_unless_full_run(void);

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

/* The rest is how the macros above make their cases and tests known before main() runs. */
struct tap_entry {
	const char *file;
	int line;
	struct tap_case (*get_case)(void);
	struct tap_test (*get_test)(void);
	struct tap_entry *next;
};

void tap_enrol(struct tap_entry *entry);

#define TAP_ENROL(getter, type, id, ...)                                                         \
	static struct type getter##_##id(void)                                                   \
	{                                                                                        \
		return (struct type){ __VA_ARGS__ };                                             \
	}                                                                                        \
	__attribute__((constructor)) static void enrol_##id(void)                                \
	{                                                                                        \
		static struct tap_entry entry = { __FILE__, __LINE__, .getter = getter##_##id }; \
		tap_enrol(&entry);                                                               \
	}
#define TAP_CASE_AT(line, ...) TAP_ENROL(get_case, tap_case, line, __VA_ARGS__)
