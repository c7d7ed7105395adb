/* SPDX-License-Identifier: MIT */
/* How long a program waits for its first completion, and how long it takes to start at all. */
#include <poll.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "tests/bench/writer.h"

/* Long enough for the daemon to finish what the last session left it to do. */
#define REST_MS 10

/* Returns the nanoseconds that count. */
typedef uint64_t start_function(const struct bench *bench);

static uint64_t start_session(const struct bench *bench)
{
	const uint64_t start = clock_now();
	struct writer writer = writer_open(bench, false, WRITER_SMALL);
	const uint64_t elapsed = clock_now() - start;

	writer_close(&writer);
	return elapsed;
}

static uint64_t start_program(__attribute__((unused)) const struct bench *bench)
{
	const uint64_t start = clock_now();
	const pid_t child = fork();
	int status;

	if (child == 0) {
		execl(BUILT_EMPTY, BUILT_EMPTY, NULL);
		_exit(EXIT_FAILURE);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "cannot run %s", BUILT_EMPTY);
	return clock_now() - start;
}

static double time_starts(const struct bench *bench, start_function *start, int rest_ms)
{
	const uint64_t end = clock_now() + bench->duration;
	uint64_t total = 0, count = 0;

	do {
		poll(NULL, 0, rest_ms);
		total += start(bench);
		count++;
	} while (clock_now() < end);
	return (double)total / (double)count / NSEC_PER_USEC;
}

double session_at_rest(const struct bench *bench)
{
	return time_starts(bench, start_session, REST_MS);
}

double program_at_rest(const struct bench *bench)
{
	return time_starts(bench, start_program, REST_MS);
}

double session_back_to_back(const struct bench *bench)
{
	return time_starts(bench, start_session, 0);
}

double program_back_to_back(const struct bench *bench)
{
	return time_starts(bench, start_program, 0);
}
