/* SPDX-License-Identifier: MIT */
/* Times operations, in the same way for both sides of a row. */
#pragma once

#include "tests/bench/bench.h"

/* Does `count` operations, of which at most `depth` are outstanding at a time. */
typedef void batch_function(void *subject, uint32_t depth, uint32_t count);

/* A batch ends with nothing outstanding, so it is long enough for that not to matter. */
#define BATCH_PER_DEPTH 64

/* The mean time of an operation at depth 1. The samples are of single operations. */
double time_latency(const struct bench *bench, batch_function *batch, void *subject);

/* The rate at BENCH_DEPTH, if each operation counts `weight`. The samples are of batches. */
double time_rate(const struct bench *bench, batch_function *batch, void *subject, double weight);

/* A measurement of one operation, which took from stopwatch_start() until stopwatch_stop(). */
struct stopwatch {
	double cpu;
	uint64_t start;
};

struct stopwatch stopwatch_start(void);
double stopwatch_stop(const struct bench *bench, struct stopwatch watch);

void sleep_for(uint64_t nanoseconds);
