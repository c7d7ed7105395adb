/* SPDX-License-Identifier: MIT */
/* The total rate of busy client processes, which share two cores with their workers. */
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/writer.h"
#include "tests/harness/scratch.h"

/* A measurement must span many of the scheduler's turns. Each slice is half a short one. */
#define SLICES 8
/* Short, so that a slice has many. */
#define BATCH (16 * BENCH_DEPTH)

struct client {
	alignas(CACHE_LINE) _Atomic uint64_t writes;
	atomic_bool stop;
	pid_t pid;
};

/* The first two that we may use. Returns whether there are as many. */
static bool find_cores(int cores[static 2])
{
	cpu_set_t allowed;
	int found = 0;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		err(EXIT_FAILURE, "cannot list the CPUs");
	for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cores[found++] = cpu;
	return found == 2;
}

static void keep_to_two_cores(void)
{
	cpu_set_t set = {};
	int cores[2] = {};

	find_cores(cores);
	CPU_SET(cores[0], &set);
	CPU_SET(cores[1], &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		err(EXIT_FAILURE, "cannot keep to two cores");
}

static _Noreturn void run_client(const struct bench *bench, struct client *client)
{
	struct writer writer;

	keep_to_two_cores();
	writer = writer_open(bench, true, WRITER_SMALL);
	while (!atomic_load(&client->stop)) {
		writer_run(&writer, BENCH_DEPTH, BATCH);
		atomic_fetch_add(&client->writes, BATCH);
	}
	writer_close(&writer);
	_exit(EXIT_SUCCESS);
}

static void await_first_batch(const struct client *client)
{
	while (atomic_load(&client->writes) == 0) {
		if (waitpid(client->pid, NULL, WNOHANG) != 0)
			errx(EXIT_FAILURE, "a client failed");
		sleep_for(NSEC_PER_MSEC);
	}
}

static double count_writes(const struct client *clients, unsigned int count)
{
	uint64_t writes = 0;

	for (unsigned int i = 0; i < count; i++)
		writes += atomic_load(&clients[i].writes);
	return (double)writes;
}

static double watch_clients(const struct bench *bench, const struct client *clients)
{
	const double cpu = process_all_cpu();
	const double first = count_writes(clients, bench->size);
	const uint64_t start = clock_now();
	double writes = first;
	uint64_t now = start;

	for (int slice = 0; slice < SLICES || writes == first; slice++) {
		const double earlier = writes;
		const uint64_t before = now;

		sleep_for(bench->duration / 2);
		writes = count_writes(clients, bench->size);
		now = clock_now();
		series_add(&bench->tally->samples,
			   (writes - earlier) * NSEC_PER_SEC / (double)(now - before));
	}
	tally_charge(bench->tally, process_all_cpu() - cpu, writes - first);
	return (writes - first) * NSEC_PER_SEC / (double)(now - start);
}

static double total_rate(const struct bench *bench)
{
	struct client *clients = process_share(bench->size * sizeof(*clients));
	double rate;

	for (unsigned int i = 0; i < bench->size; i++) {
		const pid_t pid = process_fork();

		if (pid == 0)
			run_client(bench, &clients[i]);
		clients[i].pid = pid;
	}
	for (unsigned int i = 0; i < bench->size; i++)
		await_first_batch(&clients[i]);
	sleep_for(bench->duration / 2);

	rate = watch_clients(bench, clients);

	for (unsigned int i = 0; i < bench->size; i++)
		atomic_store(&clients[i].stop, true);
	for (unsigned int i = 0; i < bench->size; i++)
		process_join(clients[i].pid, "a client");
	munmap(clients, bench->size * sizeof(*clients));
	return rate;
}

double rate_of_many(const struct bench *bench)
{
	_cleanup_(freep) char *line = NULL;
	int cores[2] = {};

	find_cores(cores);
	line = format_string("cpus = %d, %d", cores[0], cores[1]);
	return measure_with(bench, line, total_rate);
}

double rate_of_one(const struct bench *bench)
{
	struct bench one = *bench;

	one.size = 1;
	return rate_of_many(&one);
}

const char *unless_two_cores(_unused_ const struct bench *bench)
{
	int cores[2];

	return find_cores(cores) ? NULL : "there is only one core here";
}
