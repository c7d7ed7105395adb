/* SPDX-License-Identifier: MIT */
/* What a worker costs while its session does nothing, or next to nothing. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/writer.h"
#include "tests/harness/ledger.h"

/* After its last request, a worker polls for a while. That is the price of work, not of rest. */
#define SETTLE (50 * NSEC_PER_MSEC)
#define TRICKLE (5 * NSEC_PER_MSEC)

static double cost_per_second(const struct bench *bench, double (*cost_so_far)(pid_t), bool trickle)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_SMALL);
	const pid_t worker = ledger_newest_worker(bench->daemon);
	uint64_t start;
	double cost;

	sleep_for(SETTLE);

	start = clock_now();
	cost = -cost_so_far(worker);
	do {
		if (trickle)
			writer_run(&writer, 1, 1);
		sleep_for(TRICKLE);
	} while (clock_now() - start < bench->duration);
	cost += cost_so_far(worker);
	return cost * NSEC_PER_SEC / (double)(clock_now() - start);
}

double idle_cpu(const struct bench *bench)
{
	return cost_per_second(bench, process_tree_cpu, false);
}

double trickle_cpu(const struct bench *bench)
{
	return cost_per_second(bench, process_tree_cpu, true);
}

double idle_wakeups(const struct bench *bench)
{
	return cost_per_second(bench, process_wakeups, false);
}

double trickle_wakeups(const struct bench *bench)
{
	return cost_per_second(bench, process_wakeups, true);
}
