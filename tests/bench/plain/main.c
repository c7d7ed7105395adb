/* SPDX-License-Identifier: MIT */
/*
 * A program of libibverbs and librdmacm alone, which the benchmark runs under the drop-in:
 *
 *     plain DEVICE JOB SIZE NANOSECONDS [old-kernel]
 *
 * Before the job's work and after it, it writes a double to its standard input, which is a socket,
 * and waits there for a byte. The benchmark reads the CPU clocks meanwhile. The second double is
 * the job's result.
 */
#include <errno.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "tests/bench/plain/job.h"

/* PROCMAP_QUERY, which came with Linux 6.11. */
#define MAPS_QUERY _IOWR('f', 17, char[104])

#define JOB(function)               \
	{                           \
#function, function \
	}

static const struct {
	const char *name;
	job *run;
} jobs[] = {
	JOB(register_again),
	JOB(register_pages),
	JOB(threads_register_again),
	JOB(threads_register_fresh),
	JOB(time_reg),
	JOB(time_dereg),
	JOB(stall_in_reg),
	JOB(stall_in_dereg),
	JOB(fork_registered),
	JOB(fork_unregistered),
	JOB(spawn_registered),
	JOB(spawn_unregistered),
	JOB(query_qp),
	JOB(make_cqs),
	JOB(make_cqs_and_qps),
	JOB(connect_many),
	JOB(connect_and_hang_up),
};

static void meet_benchmark(double result)
{
	char go_on;

	if (write(STDIN_FILENO, &result, sizeof(result)) < 0 || read(STDIN_FILENO, &go_on, 1) != 1)
		errx(EXIT_FAILURE, "the benchmark has gone");
}

uint64_t job_begin(void)
{
	meet_benchmark(0);
	return clock_now();
}

uint8_t *map_touched(size_t length)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	/* cppcheck-suppress invalidFunctionArg */
	void *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", length);
	return memset(memory, 0x5a, length);
}

struct ibv_mr *reg(const struct work *work, void *memory, size_t length)
{
	return MADE(ibv_reg_mr(work->pd, memory, length,
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
}

pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	DONE(pthread_create(&thread, NULL, function, argument));
	return thread;
}

static void refuse_maps_query(void)
{
	scmp_filter_ctx filter = MADE(seccomp_init(SCMP_ACT_ALLOW));

	DONE(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOTTY), SCMP_SYS(ioctl), 1,
			      SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, MAPS_QUERY)));
	DONE(seccomp_load(filter));
	seccomp_release(filter);
}

static struct ibv_context *open_device(const char *name)
{
	for (struct ibv_device **device = MADE(ibv_get_device_list(NULL)); *device; device++)
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			return MADE(ibv_open_device(*device));
	errx(EXIT_FAILURE, "there is no device %s", name);
}

static job *find_job(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		if (strcmp(jobs[i].name, name) == 0)
			return jobs[i].run;
	errx(2, "there is no job %s", name);
}

int main(int argc, char **argv)
{
	struct work work;

	if (argc < 5)
		errx(2, "usage: plain DEVICE JOB SIZE NANOSECONDS [old-kernel]");
	if (argc > 5)
		refuse_maps_query();
	work = (struct work){ MADE(ibv_alloc_pd(open_device(argv[1]))),
			      (unsigned int)strtoul(argv[3], NULL, 10),
			      strtoull(argv[4], NULL, 10) };
	meet_benchmark(find_job(argv[2])(&work));
	return EXIT_SUCCESS;
}
