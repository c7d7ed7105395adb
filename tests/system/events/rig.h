/* SPDX-License-Identifier: MIT */
/* A daemon for each test, whose workers the test may stop while it lines up work. */
#pragma once

#include <sys/types.h>

#include "tests/harness/traffic.h"

/* With the soft device. `program` may be NULL. */
void rig_start(const char *program, const char *poll);

pid_t newest_worker(void);

/* Returns when each of its threads stands still. */
void stop_worker(pid_t worker);
void continue_worker(pid_t worker);

void add_order_tests(TCase *tcase);
void add_refusal_tests(TCase *tcase);
