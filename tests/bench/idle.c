/* SPDX-License-Identifier: MIT */
/* What a worker costs while its session does nothing, or next to nothing. */
#include <err.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <verbsd/admin.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/writer.h"
#include "tests/harness/ledger.h"
#include "tests/harness/scratch.h"

/* After its last request, a worker polls for a while. That is the price of work, not of rest. */
#define SETTLE_MS 50
#define TRICKLE_MS 5

struct cost {
	double cpu_usec, wakeups;
};

static uint64_t status_field(const char *path, const char *name)
{
	_cleanup_(freep) char *status = read_text_file(path);
	const char *field = status ? strstr(status, name) : NULL;

	if (!field)
		errx(EXIT_FAILURE, "cannot read the context switches in %s", path);
	return strtoull(field + strlen(name), NULL, 10);
}

/* A thread that wakes makes a voluntary switch when it goes back to sleep. */
static uint64_t count_wakeups(pid_t process)
{
	_cleanup_(freep) char *pattern = format_string("/proc/%d/task/*/status", process);
	_cleanup_(globfree) glob_t threads = {};
	uint64_t count = 0;

	if (glob(pattern, 0, NULL, &threads) != 0)
		errx(EXIT_FAILURE, "cannot list the threads of worker %d", process);
	for (size_t i = 0; i < threads.gl_pathc; i++)
		count += status_field(threads.gl_pathv[i], "\nvoluntary_ctxt_switches:");
	return count;
}

static struct cost cost_so_far(pid_t process)
{
	clockid_t cpu;

	if (clock_getcpuclockid(process, &cpu) != 0)
		errx(EXIT_FAILURE, "cannot read the CPU time of worker %d", process);
	return (struct cost){ (double)clock_read(cpu) / NSEC_PER_USEC,
			      (double)count_wakeups(process) };
}

static struct cost cost_per_second(const struct bench *bench, bool trickle)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_SMALL);
	const pid_t worker = ledger_newest_worker(bench->daemon);
	struct cost before, after;
	uint64_t start;
	double seconds;

	poll(NULL, 0, SETTLE_MS);

	start = clock_now();
	before = cost_so_far(worker);
	do {
		if (trickle)
			writer_run(&writer, 1, 1);
		poll(NULL, 0, TRICKLE_MS);
	} while (clock_now() - start < bench->duration);
	after = cost_so_far(worker);
	seconds = (double)(clock_now() - start) / NSEC_PER_SEC;

	return (struct cost){ (after.cpu_usec - before.cpu_usec) / seconds,
			      (after.wakeups - before.wakeups) / seconds };
}

double idle_cpu(const struct bench *bench)
{
	return cost_per_second(bench, false).cpu_usec;
}

double trickle_cpu(const struct bench *bench)
{
	return cost_per_second(bench, true).cpu_usec;
}

double idle_wakeups(const struct bench *bench)
{
	return cost_per_second(bench, false).wakeups;
}

double trickle_wakeups(const struct bench *bench)
{
	return cost_per_second(bench, true).wakeups;
}

static double read_pss(pid_t process)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/smaps_rollup", process);

	return (double)status_field(path, "\nPss:");
}

static double read_wakeups(pid_t process)
{
	return (double)count_wakeups(process);
}

static double sum_over_daemon(pid_t supervisor, struct vb_session_info **sessions,
			      double (*figure)(pid_t))
{
	double sum = figure(supervisor);

	for (; *sessions; sessions++)
		sum += figure((*sessions)->worker_pid);
	return sum;
}

static double measure_crowd(const struct bench *bench, bool wakeups)
{
	_cleanup_(freep) struct writer *writers = calloc(bench->sessions, sizeof(*writers));
	const pid_t supervisor = bench->daemon->pid;
	struct vb_session_info **sessions;
	struct vb_admin *admin;
	double figure;

	for (unsigned int i = 0; i < bench->sessions; i++)
		writers[i] = writer_open(bench, false, WRITER_SMALL);
	MUST(vb_admin_connect(bench->daemon->admin_socket, &admin));
	MUST(vb_admin_list_sessions(admin, &sessions));
	vb_admin_disconnect(admin);
	poll(NULL, 0, SETTLE_MS);

	if (wakeups) {
		figure = -sum_over_daemon(supervisor, sessions, read_wakeups);
		poll(NULL, 0, (int)(bench->duration / NSEC_PER_MSEC));
		figure += sum_over_daemon(supervisor, sessions, read_wakeups);
		figure *= (double)NSEC_PER_SEC / (double)bench->duration;
	} else {
		figure = sum_over_daemon(supervisor, sessions, read_pss) / bench->sessions;
	}

	vb_admin_free_sessions(sessions);
	for (unsigned int i = 0; i < bench->sessions; i++)
		writer_close(&writers[i]);
	return figure;
}

double crowd_memory(const struct bench *bench)
{
	return measure_crowd(bench, false);
}

double crowd_wakeups(const struct bench *bench)
{
	return measure_crowd(bench, true);
}

double mebibyte(_unused_ const struct bench *bench)
{
	return 1024;
}

double none(_unused_ const struct bench *bench)
{
	return 0;
}
