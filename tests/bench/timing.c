/* SPDX-License-Identifier: MIT */
/* Warms up, runs batches for a measurement's duration, and takes samples. */
#include "tests/bench/timing.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "tests/bench/process.h"

/* So many of these make a measurement's duration. */
#define WARM_UPS 5
#define SAMPLING_PASSES 2

#define MAX_SAMPLES 50000

/* It also gives the scheduler time to put the two processes on different cores. */
static void warm_up(const struct bench *bench, batch_function *batch, void *subject, uint32_t depth)
{
	const uint64_t end = clock_now() + bench->duration / WARM_UPS;

	do
		batch(subject, depth, depth * BATCH_PER_DEPTH);
	while (clock_now() < end);
}

/* Returns operations a second, and adds each batch's rate to `batches`, if that is not NULL. */
static double run_batches(const struct bench *bench, batch_function *batch, void *subject,
			  uint32_t depth, struct series *batches)
{
	const uint32_t count = depth * BATCH_PER_DEPTH;
	const double cpu = process_all_cpu();
	const uint64_t start = clock_now();
	uint64_t now = start;
	double done = 0;

	do {
		const uint64_t before = now;

		batch(subject, depth, count);
		done += count;
		now = clock_now();
		if (batches)
			series_add(batches, (double)count * NSEC_PER_SEC / (double)(now - before));
	} while (now - start < bench->duration);

	tally_charge(bench->tally, process_all_cpu() - cpu, done);
	return done * NSEC_PER_SEC / (double)(now - start);
}

/* A reading of the clock is a good part of a round trip, so this pass has no say in the figure. */
static void sample_each(const struct bench *bench, batch_function *batch, void *subject)
{
	static uint64_t times[MAX_SAMPLES + 1];
	size_t count = 0;

	/* Takes the page faults beforehand, and wakes a worker that has gone to sleep meanwhile. */
	explicit_bzero(times, sizeof(times));
	batch(subject, 1, 1);
	times[0] = clock_now();
	do {
		batch(subject, 1, 1);
		times[++count] = clock_now();
	} while (count < MAX_SAMPLES &&
		 times[count] - times[0] < bench->duration / SAMPLING_PASSES);

	for (size_t i = 0; i < count; i++)
		series_add(&bench->tally->samples, (double)(times[i + 1] - times[i]));
}

double time_latency(const struct bench *bench, batch_function *batch, void *subject)
{
	double rate;

	warm_up(bench, batch, subject, 1);
	rate = run_batches(bench, batch, subject, 1, NULL);
	sample_each(bench, batch, subject);
	return NSEC_PER_SEC / rate;
}

double time_rate(const struct bench *bench, batch_function *batch, void *subject, double weight)
{
	struct series *samples = &bench->tally->samples;
	const size_t first = samples->count;
	double rate;

	warm_up(bench, batch, subject, BENCH_DEPTH);
	rate = run_batches(bench, batch, subject, BENCH_DEPTH, samples);
	for (size_t i = first; i < samples->count; i++)
		samples->values[i] *= weight;
	return rate * weight;
}

struct stopwatch stopwatch_start(void)
{
	const double cpu = process_all_cpu();

	return (struct stopwatch){ cpu, clock_now() };
}

double stopwatch_stop(const struct bench *bench, struct stopwatch watch)
{
	const double elapsed = (double)(clock_now() - watch.start);

	tally_charge(bench->tally, process_all_cpu() - watch.cpu, 1);
	series_add(&bench->tally->samples, elapsed);
	return elapsed;
}

void sleep_for(uint64_t nanoseconds)
{
	struct timespec left = { (time_t)(nanoseconds / NSEC_PER_SEC),
				 (long)(nanoseconds % NSEC_PER_SEC) };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		;
}
