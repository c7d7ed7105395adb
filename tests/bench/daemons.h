/* SPDX-License-Identifier: MIT */
/* The private daemons that the rows run on. */
#pragma once

#include "tests/bench/bench.h"

/* Measures on a new daemon. `lines` of configuration go on with the section of our tenant. */
double measure_with(const struct bench *bench, const char *lines, measurement *measure);
/* Measures on a new daemon whose soft device completes at once. */
double measure_instantly(const struct bench *bench, measurement *measure);

struct test_daemon *daemon_start(const struct bench *bench, const char *lines);
void daemon_stop(struct test_daemon *daemon);
