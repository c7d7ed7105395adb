/* SPDX-License-Identifier: MIT */
/* How closely a bandwidth limit is met, and what a noisy tenant costs a quiet one. */
#include <limits.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/writer.h"
#include "tests/harness/flood.h"
#include "tests/harness/scratch.h"

#define LIMIT_MBIT 2000
#define BITS_PER_WRITE (WRITER_LARGE * CHAR_BIT)

/* Those of a tenant that an operator does not trust. */
#define NOISY_LIMITS "max_sessions = 8\nmax_request_rate = 1000/s\n"

struct share {
	struct writer writer;
	uint32_t depth, count;
};

static void *run_share(void *argument)
{
	struct share *share = argument;

	writer_run(&share->writer, share->depth, share->count);
	return NULL;
}

static void run_together(void *argument, uint32_t depth, uint32_t count)
{
	struct share *shares = argument;
	pthread_t thread;

	shares[0].depth = shares[1].depth = depth;
	shares[0].count = shares[1].count = count / 2;
	if (pthread_create(&thread, NULL, run_share, &shares[1]) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	run_share(&shares[0]);
	pthread_join(thread, NULL);
}

/* In both, warming up spends the burst. */
static double one_session(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_LARGE);

	return time_rate(bench, writer_run, &writer, BITS_PER_WRITE);
}

static double two_sessions(const struct bench *bench)
{
	struct share shares[] = { { writer_open(bench, true, WRITER_LARGE) },
				  { writer_open(bench, true, WRITER_LARGE) } };
	const double bandwidth = time_rate(bench, run_together, shares, BITS_PER_WRITE);

	writer_close(&shares[0].writer);
	writer_close(&shares[1].writer);
	return bandwidth;
}

static double measure_limited(const struct bench *bench, measurement *measure)
{
	_cleanup_(freep) char *line = format_string("max_bandwidth = %d Mbit/s", LIMIT_MBIT);

	return measure_with(bench, line, measure);
}

double bandwidth_limit(_unused_ const struct bench *bench)
{
	return LIMIT_MBIT * 1e6;
}

double bandwidth_of_one(const struct bench *bench)
{
	return measure_limited(bench, one_session);
}

double bandwidth_of_two(const struct bench *bench)
{
	return measure_limited(bench, two_sessions);
}

/* Each goes through the worker to the supervisor, which all tenants share. */
static void run_calls(void *context, _unused_ uint32_t depth, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct vb_pd *pd;

		MUST(vb_alloc_pd(context, &pd));
		MUST(vb_dealloc_pd(pd));
	}
}

double control_call(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);

	return time_latency(bench, run_calls, writer.context);
}

static double measure_in_flood(const struct bench *bench, measurement *measure)
{
	struct flood *flood = flood_start(bench->daemon);
	const double figure = measure(bench);

	if (!flood_stop(flood))
		errx(EXIT_FAILURE, "the flood ended before the measurement did");
	return figure;
}

static double round_trip_in_flood(const struct bench *bench)
{
	return measure_in_flood(bench, round_trip);
}

static double control_call_in_flood(const struct bench *bench)
{
	return measure_in_flood(bench, control_call);
}

double flooded_round_trip(const struct bench *bench)
{
	return measure_with(bench, FLOOD_TENANT NOISY_LIMITS, round_trip_in_flood);
}

double flooded_control_call(const struct bench *bench)
{
	return measure_with(bench, FLOOD_TENANT NOISY_LIMITS, control_call_in_flood);
}

const char *unless_root(_unused_ const struct bench *bench)
{
	return geteuid() == 0 ? NULL : "a second tenant needs a second user, and so root";
}
