/* SPDX-License-Identifier: MIT */
/* perftest's own figures, through the drop-in and direct. */
#include <err.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macro.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/stock.h"

/* A run moves data for about this many times as long as a short measurement lasts. */
#define DURATIONS 4

/* perftest takes no fewer. */
#define LEAST_ITERATIONS 5
/* The first run of a side only finds its speed. */
#define TRIAL_BYTES MIB
#define TRIAL_MOST 200

#define LATENCY_MOST 100000
#define BANDWIDTH_MOST 100000000

/* perftest gauges its clock in each run, and prints this and no figures if it was disturbed. */
#define CLOCK_TROUBLE "Correlation coefficient"
#define TRIES 3

struct outcome {
	double interval; /* The mean nanoseconds of an iteration. */
	struct series latencies;
	double cpu;
};

struct test {
	const char *program;
	void (*read)(const struct bench *bench, char *output, struct outcome *outcome);
	const char *output, *option;
	bool both_ends; /* The server goes through verbsd whenever the client does. */
	unsigned int most_iterations;
};

/* How fast a side's last run went. */
struct pace {
	const struct test *test;
	unsigned int size;
	double interval;
};

/* The last line has MiB a second. */
static void read_bandwidth(const struct bench *bench, char *output, struct outcome *outcome)
{
	double mebibytes = 0;

	for (const char *line; (line = strsep(&output, "\n"));)
		if (*line)
			mebibytes = strtod(line, NULL);
	if (mebibytes > 0)
		outcome->interval = (double)bench->size * NSEC_PER_SEC / (mebibytes * MIB);
}

/* Each line "NUMBER, MICROSECONDS" has half of one exchange. */
static void read_latencies(_unused_ const struct bench *bench, char *output,
			   struct outcome *outcome)
{
	double total = 0;

	for (char *line; (line = strsep(&output, "\n"));) {
		double latency;

		if (strtoul(line, &line, 10) == 0 || *line != ',')
			continue;
		latency = strtod(line + 1, NULL) * NSEC_PER_USEC;
		series_add(&outcome->latencies, latency);
		total += latency;
	}
	if (total > 0)
		outcome->interval = 2 * total / (double)outcome->latencies.count;
}

static const struct test write_bw = {
	"ib_write_bw", read_bandwidth,	  "bandwidth",
	"--noPeak",    .both_ends = true, .most_iterations = BANDWIDTH_MOST,
};

static const struct test send_lat = {
	"ib_send_lat",
	read_latencies,
	"latency",
	"--report-unsorted",
	.most_iterations = LATENCY_MOST,
};

static struct outcome run_once(const struct bench *bench, const struct test *test, bool through,
			       unsigned int iterations)
{
	const struct stock_run run = { test->program,
				       test->output,
				       test->option,
				       .server_through = through && test->both_ends,
				       .client_through = through,
				       .iterations = iterations };

	for (int i = 0; i < TRIES; i++) {
		const double cpu = process_all_cpu();
		_cleanup_(freep) char *output = stock_run(bench, &run);
		struct outcome outcome = { .cpu = process_all_cpu() - cpu };

		if (strstr(output, CLOCK_TROUBLE)) {
			warnx("%s could not gauge its clock", test->program);
			continue;
		}
		test->read(bench, output, &outcome);
		if (outcome.interval <= 0)
			errx(EXIT_FAILURE, "%s printed no figure", test->program);
		return outcome;
	}
	errx(EXIT_FAILURE, "the machine is too busy for %s", test->program);
}

static unsigned int iterations_within(double wanted, unsigned int most)
{
	return (unsigned int)MIN(MAX(wanted, LEAST_ITERATIONS), most);
}

static struct pace *get_pace(const struct bench *bench, const struct test *test, bool through)
{
	static struct pace paces[2];
	struct pace *pace = &paces[through];

	if (pace->test != test || pace->size != bench->size) {
		struct outcome trial =
			run_once(bench, test, through,
				 iterations_within((double)TRIAL_BYTES / bench->size, TRIAL_MOST));

		*pace = (struct pace){ test, bench->size, trial.interval };
		series_clear(&trial.latencies);
	}
	return pace;
}

/* Each side gets as many iterations as fill the time, so that both have as long to warm up. */
static struct outcome run_paced(const struct bench *bench, const struct test *test, bool through)
{
	struct pace *pace = get_pace(bench, test, through);
	const unsigned int iterations = iterations_within(
		(double)(DURATIONS * bench->duration) / pace->interval, test->most_iterations);
	const struct outcome outcome = run_once(bench, test, through, iterations);

	pace->interval = outcome.interval;
	tally_charge(bench->tally, outcome.cpu, iterations);
	return outcome;
}

static double write_rate(const struct bench *bench, bool through, double weight)
{
	const double rate = weight * NSEC_PER_SEC / run_paced(bench, &write_bw, through).interval;

	series_add(&bench->tally->samples, rate);
	return rate;
}

double write_bandwidth_through(const struct bench *bench)
{
	return write_rate(bench, true, (double)bench->size * CHAR_BIT);
}

double write_bandwidth_direct(const struct bench *bench)
{
	return write_rate(bench, false, (double)bench->size * CHAR_BIT);
}

double write_rate_through(const struct bench *bench)
{
	return write_rate(bench, true, 1);
}

double write_rate_direct(const struct bench *bench)
{
	return write_rate(bench, false, 1);
}

/* The median, which perftest calls typical. */
static double send_latency(const struct bench *bench, bool through)
{
	_cleanup_(series_clear) struct series latencies =
		run_paced(bench, &send_lat, through).latencies;

	for (size_t i = 0; i < latencies.count; i++)
		series_add(&bench->tally->samples, latencies.values[i]);
	return series_quantile(&latencies, 0.5);
}

double send_latency_through(const struct bench *bench)
{
	return send_latency(bench, true);
}

double send_latency_direct(const struct bench *bench)
{
	return send_latency(bench, false);
}

const char *unless_direct(const struct bench *bench)
{
	if (!bench->rehearsal && strcmp(bench->device, BENCH_SOFT_DEVICE) == 0)
		return "the soft device cannot be used directly; --device names a real one";
	return NULL;
}

const char *unless_perftest(const struct bench *bench)
{
	if (unless_direct(bench))
		return unless_direct(bench);
	if (!stock_is_installed(write_bw.program) || !stock_is_installed(send_lat.program))
		return "perftest is not installed";
	return NULL;
}
