/* SPDX-License-Identifier: MIT */
/* Times batches of operations, in the same way for both sides of a comparison. */
#pragma once

#include "base/clock.h"
#include "tests/bench/bench.h"

/* Does `count` operations, of which at most `depth` are outstanding at a time. */
typedef void batch_function(void *subject, uint32_t depth, uint32_t count);

/* A batch ends with nothing outstanding, so it is long enough for that not to matter. */
#define BATCH_PER_DEPTH 64

/* Nanoseconds for each operation, after a batch to warm up. */
static inline double time_batches(const struct bench *bench, batch_function *batch, void *subject,
				  uint32_t depth)
{
	const uint32_t count = depth * BATCH_PER_DEPTH;
	uint64_t start, elapsed, done = 0;

	batch(subject, depth, count);
	start = clock_now();
	do {
		batch(subject, depth, count);
		done += count;
		elapsed = clock_now() - start;
	} while (elapsed < bench->duration);
	return (double)elapsed / (double)done;
}

static inline double millions_per_second(double nanoseconds_each)
{
	return 1e3 / nanoseconds_each;
}
