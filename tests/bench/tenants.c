/* SPDX-License-Identifier: MIT */
/* How closely a bandwidth limit is met, and what a noisy tenant costs a quiet one. */
#include <pthread.h>

#include "base/cleanup.h"
#include "tests/bench/timing.h"
#include "tests/bench/writer.h"
#include "tests/harness/flood.h"
#include "tests/harness/scratch.h"

#define LIMIT_MBIT 2000

/* Those of a tenant that an operator does not trust. */
#define NOISY_LIMITS "max_sessions = 8\nmax_request_rate = 1000/s\n"

/* Measures on a daemon of its own, on which `lines` go on with the section of our tenant. */
static double measure_with(const struct bench *bench, const char *lines, measurement *measure)
{
	_cleanup_(freep) char *config =
		format_string("[tenant bench]\nusers = %u\n%s\n", geteuid(), lines);
	struct test_daemon *daemon;
	double figure;

	if (test_daemon_start(&(struct test_daemon_options){ config, .soft = true }, &daemon) < 0)
		exit(EXIT_FAILURE);
	figure = measure(&(struct bench){ daemon, bench->device, bench->duration });
	if (test_daemon_stop(daemon) < 0)
		exit(EXIT_FAILURE);
	return figure;
}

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

static void run_alone(void *writer, uint32_t depth, uint32_t count)
{
	writer_run(writer, depth, count);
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

static double megabits_per_second(double nanoseconds_each)
{
	return millions_per_second(nanoseconds_each) * WRITER_LARGE * 8;
}

/* In both, the batch that warms up spends the burst. */
static double one_session(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_LARGE);

	return megabits_per_second(time_batches(bench, run_alone, &writer, BENCH_DEPTH));
}

static double two_sessions(const struct bench *bench)
{
	struct share shares[] = { { writer_open(bench, true, WRITER_LARGE) },
				  { writer_open(bench, true, WRITER_LARGE) } };
	const double each = time_batches(bench, run_together, shares, BENCH_DEPTH);

	writer_close(&shares[0].writer);
	writer_close(&shares[1].writer);
	return megabits_per_second(each);
}

static double measure_limited(const struct bench *bench, measurement *measure)
{
	_cleanup_(freep) char *line = format_string("max_bandwidth = %d Mbit/s", LIMIT_MBIT);

	return measure_with(bench, line, measure);
}

double bandwidth_limit(_unused_ const struct bench *bench)
{
	return LIMIT_MBIT;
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
	for (uint32_t i = 0; i < count; i += 2) {
		struct vb_pd *pd;

		MUST(vb_alloc_pd(context, &pd));
		MUST(vb_dealloc_pd(pd));
	}
}

double control_call(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);

	return time_batches(bench, run_calls, writer.context, 1) / NSEC_PER_USEC;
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
