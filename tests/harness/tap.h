/* SPDX-License-Identifier: MIT */
/* Runs Check suites and prints TAP, one line for each test. */
#pragma once

#include <check.h>
#include <stdbool.h>

#include "base/macro.h"

/*
 * A whole main(): runs and frees `suite`, and returns the exit status. Check's variables work, so
 * CK_RUN_CASE selects a case and CK_FORK=no suits a debugger.
 *
 * The tests get a TMPDIR of their own. Files named *.log that they leave in it are shown if a
 * test failed, and then it is removed.
 */
int tap_run(Suite *suite);

/* The parts of tap_run(), for a program with several suites or with results of its own. */
void tap_run_suite(Suite *suite);
void tap_report(bool passed, const char *name);
int tap_finish(void);

/* A case whose tests each run between `set_up` and `tear_down`. Either may be NULL. */
TCase *tap_case(const char *name, double timeout_seconds, SFun set_up, SFun tear_down);

#define TAP_SKIP_MARK "# SKIP "

/* Ends the running test, or its checked fixture, as skipped. Takes a literal printf format. */
#define tap_skip(...) ck_abort_msg(TAP_SKIP_MARK __VA_ARGS__)
