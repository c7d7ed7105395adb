/* SPDX-License-Identifier: MIT */
/* Starts child processes, and reads /proc. */
#include "tests/bench/process.h"

#include <err.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/harness/scratch.h"

/* Of /proc/PID/stat, counting from 1. */
#define STAT_STATE 3
#define STAT_CUTIME 16

pid_t process_fork(void)
{
	const pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "cannot start a process");
	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

void process_join(pid_t child, const char *name)
{
	int status;

	if (waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "%s failed", name);
}

void *process_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map %zu bytes", size);
	return memory;
}

/* A process that has just gone has no threads. */
static glob_t find_in_threads(pid_t process, const char *file)
{
	_cleanup_(freep) char *pattern = format_string("/proc/%d/task/*/%s", process, file);
	glob_t paths = {};

	if (glob(pattern, 0, NULL, &paths) != 0 && process == getpid())
		errx(EXIT_FAILURE, "this kernel has no %s; it needs CONFIG_PROC_CHILDREN", pattern);
	return paths;
}

double process_sum_children(pid_t parent, process_figure *figure, void *context)
{
	_cleanup_(globfree) glob_t lists = find_in_threads(parent, "children");
	double sum = 0;

	for (size_t i = 0; i < lists.gl_pathc; i++) {
		_cleanup_(freep) char *list = read_text_file(lists.gl_pathv[i]);
		char *rest = list;

		for (pid_t child; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
			sum += figure(child, context);
	}
	return sum;
}

/* This is good to a clock tick only, but the errors of successive readings do not add up. */
static double reaped_cpu(pid_t process)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/stat", process);
	_cleanup_(freep) char *stat = read_text_file(path);
	char *field = stat ? strrchr(stat, ')') : NULL;
	double ticks;

	for (int i = STAT_STATE; field && i <= STAT_CUTIME; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;
	ticks = strtod(field, &field);
	ticks += strtod(field, NULL);
	return ticks * NSEC_PER_SEC / (double)sysconf(_SC_CLK_TCK);
}

static double child_cpu(pid_t child, _unused_ void *context)
{
	return process_tree_cpu(child);
}

double process_tree_cpu(pid_t process)
{
	struct timespec own;
	clockid_t clock;

	if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &own) < 0)
		return 0;
	return (double)own.tv_sec * NSEC_PER_SEC + (double)own.tv_nsec + reaped_cpu(process) +
	       process_sum_children(process, child_cpu, NULL);
}

static double nanoseconds(struct timeval time)
{
	return (double)time.tv_sec * NSEC_PER_SEC + (double)time.tv_usec * NSEC_PER_USEC;
}

double process_all_cpu(void)
{
	static uint64_t spent_asking;
	const uint64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
	double cpu = process_sum_children(getpid(), child_cpu, NULL);
	struct rusage reaped;

	getrusage(RUSAGE_CHILDREN, &reaped);
	cpu += nanoseconds(reaped.ru_utime) + nanoseconds(reaped.ru_stime);
	cpu += (double)(start - spent_asking);
	spent_asking += clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
	return cpu;
}

static double read_field(const char *path, const char *name)
{
	_cleanup_(freep) char *text = read_text_file(path);
	const char *field = text ? strstr(text, name) : NULL;

	if (!field)
		errx(EXIT_FAILURE, "cannot read %s", path);
	return strtod(field + strlen(name), NULL);
}

double process_wakeups(pid_t process)
{
	_cleanup_(globfree) glob_t threads = find_in_threads(process, "status");
	double count = 0;

	if (threads.gl_pathc == 0)
		errx(EXIT_FAILURE, "process %d has gone", process);
	for (size_t i = 0; i < threads.gl_pathc; i++)
		count += read_field(threads.gl_pathv[i], "\nvoluntary_ctxt_switches:");
	return count;
}

double process_pss(pid_t process)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/smaps_rollup", process);

	return read_field(path, "\nPss:") * KIB;
}
