/* SPDX-License-Identifier: MIT */
/* Configures, starts and stops the benchmark's daemons. */
#include "tests/bench/daemons.h"

#include "base/cleanup.h"
#include "tests/harness/scratch.h"

struct test_daemon *daemon_start(const struct bench *bench, const char *lines)
{
	/* The default request rate would set the pace of queries. It is checked all the same. */
	_cleanup_(freep) char *config = format_string(
		"[device %s]\nodp = %s\n[tenant bench]\nusers = %u\nmax_request_rate = 100000000/s\n%s\n",
		bench->device, bench->odp, geteuid(), lines);
	const struct test_daemon_options options = {
		.config = config,
		.soft = true,
		.program = bench->program,
	};
	struct test_daemon *daemon;

	if (test_daemon_start(&options, &daemon) < 0)
		exit(EXIT_FAILURE);
	return daemon;
}

void daemon_stop(struct test_daemon *daemon)
{
	if (test_daemon_stop(daemon) < 0)
		exit(EXIT_FAILURE);
}

double measure_with(const struct bench *bench, const char *lines, measurement *measure)
{
	struct test_daemon *daemon = daemon_start(bench, lines);
	struct bench own = *bench;
	double figure;

	own.daemon = daemon;
	figure = measure(&own);
	daemon_stop(daemon);
	return figure;
}

double measure_instantly(const struct bench *bench, measurement *measure)
{
	struct bench instant = *bench;

	instant.program = BUILD_DIRECTORY "/tests/bench/instant/verbsd";
	instant.instant = true;
	return measure_with(&instant, "", measure);
}
