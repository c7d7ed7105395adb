/* SPDX-License-Identifier: MIT */
/*
 * Counts a client's system calls with ptrace. Each one then takes so long that the worker may fall
 * asleep and need another, so the count can only be too high.
 */
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macro.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/writer.h"

/* Does some operations, and returns how many. */
typedef uint32_t workload(struct writer *writer);

static uint32_t write_batch(struct writer *writer)
{
	const uint32_t count = BENCH_DEPTH * BATCH_PER_DEPTH;

	writer_run(writer, BENCH_DEPTH, count);
	return count;
}

static uint32_t query_once(struct writer *writer)
{
	struct ibv_qp_attr attr;

	MUST(vb_query_qp(writer->qp, &attr, sizeof(attr), NULL));
	return 1;
}

/* It stops itself before and after the part that is counted. */
static _Noreturn void run_client(const struct bench *bench, workload *work, uint64_t *operations)
{
	struct writer writer = writer_open(bench, true, WRITER_SMALL);
	const pid_t self = getpid();
	uint64_t end;

	write_batch(&writer);
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
		err(EXIT_FAILURE, "cannot be traced");

	kill(self, SIGSTOP);
	end = clock_coarse() + bench->duration;
	do
		*operations += work(&writer);
	while (clock_coarse() < end);
	kill(self, SIGSTOP);

	writer_close(&writer);
	_exit(EXIT_SUCCESS);
}

static int next_stop(pid_t client)
{
	int status;

	if (waitpid(client, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(EXIT_FAILURE, "the traced client ended early");
	return WSTOPSIG(status);
}

static uint64_t count_between_stops(pid_t client)
{
	uint64_t stops = 0;
	int status, reason = next_stop(client);

	while (ptrace(PTRACE_SYSCALL, client, NULL, NULL) == 0 &&
	       (reason = next_stop(client)) == SIGTRAP)
		stops++;
	if (reason != SIGSTOP || stops < 2 || ptrace(PTRACE_DETACH, client, NULL, NULL) < 0 ||
	    waitpid(client, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "the traced client failed");
	/* A call stops going in and coming out. The last was the client's kill(). */
	return stops / 2 - 1;
}

static double syscalls_per_operation(const struct bench *bench, workload *work)
{
	uint64_t *operations = process_share(sizeof(*operations));
	const pid_t client = process_fork();
	double result;

	if (client == 0)
		run_client(bench, work, operations);

	result = (double)count_between_stops(client);
	result /= (double)*operations;
	munmap(operations, sizeof(*operations));
	return result;
}

double syscalls_per_write(const struct bench *bench)
{
	return syscalls_per_operation(bench, write_batch);
}

double syscalls_per_query(const struct bench *bench)
{
	return syscalls_per_operation(bench, query_once);
}

const char *unless_traceable(_unused_ const struct bench *bench)
{
	const pid_t child = process_fork();
	int status;

	if (child == 0)
		_exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
	if (waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot try ptrace");
	return status == 0 ? NULL : "ptrace is not allowed here, and it does the counting";
}
