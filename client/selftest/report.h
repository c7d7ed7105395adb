/* SPDX-License-Identifier: MIT */
/* What a selftest has found. All text that comes from elsewhere is scrubbed on its way in. */
#pragma once

#include "client/core/command.h"

/* Nothing failed, but no conformance test passed, or a signal ended the run. */
#define EXIT_INCOMPLETE 3

enum outcome {
	OUTCOME_PASSED,
	OUTCOME_FAILED,
	OUTCOME_SKIPPED,
	OUTCOME_COUNT
};

void results_begin(void);
/* Prints and frees the report, and returns the exit status. */
int results_print(bool json, bool was_interrupted, uint64_t duration_ns);

/* A NULL or empty `value` is unknown. Only names are scrubbed, as a version is like an address. */
void results_add_fact(const char *key, const char *value);
/* One of the three parts of a selftest. */
void results_add_check(const char *check, enum outcome outcome, const char *format, ...)
	_printf_(3, 4);
void results_add_speed(const char *name, uint64_t direct_ns, uint64_t verbsd_ns);

/* These are of conformance tests. `place` is FILE:LINE, or NULL. */
void results_add_pass(void);
void results_add_skip(const char *reason);
void results_add_failure(const char *test, const char *place, const char *message);
void results_add_unfinished(const char *test_case);
unsigned int results_count(enum outcome outcome);
