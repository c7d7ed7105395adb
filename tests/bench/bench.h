/* SPDX-License-Identifier: MIT */
/* What a measurement is given. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tests/bench/tally.h"
#include "tests/harness/daemon.h"

#define BENCH_DEPTH 128
#define BENCH_SOFT_DEVICE "soft0"

struct bench {
	const struct test_daemon *daemon;
	const char *program; /* The verbsd to start, if it is not the product. */
	bool instant; /* That daemon's device completes at once, and moves nothing. */
	const char *device;
	const char *odp;
	bool rehearsal; /* A direct side goes through verbsd too. */
	uint64_t duration; /* Of a short measurement, in nanoseconds. */
	unsigned int size; /* What it counts is up to the row. */
	struct tally *tally; /* That of the side being measured. */
};

/*
 * Sets up, warms up, returns one figure, and leaves nothing running. Times are in nanoseconds, and
 * rates for a second. A failure ends the program.
 */
typedef double measurement(const struct bench *bench);

/* Returns why a row cannot be measured here, or NULL. */
typedef const char *obstacle(const struct bench *bench);
