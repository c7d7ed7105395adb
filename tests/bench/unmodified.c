/* SPDX-License-Identifier: MIT */
/* What an unmodified program pays. Each measurement is a job of tests/bench/plain. */
#include <err.h>
#include <sys/socket.h>
#include <unistd.h>
#include <verbsd/admin.h>

#include "base/clock.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/stock.h"
#include "tests/bench/timing.h"
#include "tests/harness/must.h"
#include "tests/harness/scratch.h"

#define PROGRAM BUILD_DIRECTORY "/tests/bench/plain/plain"

enum {
	TENTH = 1 << 0, /* Of the row's size. */
	IN_CPU =
		1 << 1, /* The figure is the CPU time of all processes, and not the job's result. */
	OLD_KERNEL = 1 << 2,
	DIRECT = 1 << 3, /* Without the drop-in, unless this is a rehearsal. */
};

static bool goes_through(const struct bench *bench, unsigned int flags)
{
	return bench->rehearsal || !(flags & DIRECT);
}

static _Noreturn void exec_job(const struct bench *bench, const char *job, unsigned int flags)
{
	if (goes_through(bench, flags))
		stock_use_drop_in(bench);
	execl(PROGRAM, PROGRAM, bench->device, job,
	      format_string("%u", flags & TENTH ? MAX(bench->size / 10, 1) : bench->size),
	      format_string("%ju", (uintmax_t)bench->duration),
	      flags & OLD_KERNEL ? "old-kernel" : NULL, NULL);
	err(EXIT_FAILURE, "cannot run %s", PROGRAM);
}

static double await_job(int socket, const char *job)
{
	double result;

	if (read(socket, &result, sizeof(result)) != sizeof(result))
		errx(EXIT_FAILURE, "the job %s has failed", job);
	return result;
}

static void release_job(int socket)
{
	send(socket, "", 1, MSG_NOSIGNAL);
}

static size_t count_sessions(const struct bench *bench)
{
	struct vb_session_info **sessions;
	struct vb_admin *admin;
	size_t count = 0;

	MUST(vb_admin_connect(bench->daemon->admin_socket, &admin));
	MUST(vb_admin_list_sessions(admin, &sessions));
	vb_admin_disconnect(admin);
	while (sessions[count])
		count++;
	vb_admin_free_sessions(sessions);
	return count;
}

static double run_job(const struct bench *bench, const char *job, unsigned int flags)
{
	double cpu, result;
	pid_t child;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		err(EXIT_FAILURE, "cannot make a pair of sockets");
	child = process_fork();
	if (child == 0) {
		dup2(ends[1], STDIN_FILENO);
		exec_job(bench, job, flags);
	}
	close(ends[1]);

	await_job(ends[0], job);
	/* The loader only warns of a library that it cannot preload. */
	if (goes_through(bench, flags) && count_sessions(bench) == 0)
		errx(EXIT_FAILURE, "the job %s does not go through verbsd", job);
	cpu = process_all_cpu();
	release_job(ends[0]);
	result = await_job(ends[0], job);
	cpu = process_all_cpu() - cpu;
	release_job(ends[0]);

	close(ends[0]);
	process_join(child, job);
	/* The worker's exit must not fall into the next measurement. */
	while (count_sessions(bench) > 0)
		sleep_for(NSEC_PER_MSEC);
	return flags & IN_CPU ? cpu : result;
}

#define MEASUREMENT(name, job, flags)              \
	double name(const struct bench *bench)     \
	{                                          \
		return run_job(bench, job, flags); \
	}

MEASUREMENT(plain_register_again, "register_again", 0)
MEASUREMENT(plain_query, "query_qp", 0)
MEASUREMENT(many_mrs, "register_pages", 0)
MEASUREMENT(few_mrs, "register_pages", TENTH)
MEASUREMENT(many_mrs_on_old_kernel, "register_pages", OLD_KERNEL)
MEASUREMENT(few_mrs_on_old_kernel, "register_pages", OLD_KERNEL | TENTH)
MEASUREMENT(many_threads_again, "threads_register_again", IN_CPU)
MEASUREMENT(few_threads_again, "threads_register_again", IN_CPU | TENTH)
MEASUREMENT(many_threads_fresh, "threads_register_fresh", IN_CPU)
MEASUREMENT(few_threads_fresh, "threads_register_fresh", IN_CPU | TENTH)
MEASUREMENT(reg_stall, "stall_in_reg", 0)
MEASUREMENT(reg_call, "time_reg", 0)
MEASUREMENT(dereg_stall, "stall_in_dereg", 0)
MEASUREMENT(dereg_call, "time_dereg", 0)
MEASUREMENT(fork_with_mr, "fork_registered", 0)
MEASUREMENT(fork_without_mr, "fork_unregistered", 0)
MEASUREMENT(spawn_with_mr, "spawn_registered", 0)
MEASUREMENT(spawn_without_mr, "spawn_unregistered", 0)
MEASUREMENT(many_cqs, "make_cqs", IN_CPU)
MEASUREMENT(few_cqs, "make_cqs", IN_CPU | TENTH)
MEASUREMENT(many_cqs_with_qps, "make_cqs_and_qps", IN_CPU)
MEASUREMENT(few_cqs_with_qps, "make_cqs_and_qps", IN_CPU | TENTH)
MEASUREMENT(connect_through, "connect_many", 0)
MEASUREMENT(connect_direct, "connect_many", DIRECT)
MEASUREMENT(reconnect_through, "connect_and_hang_up", 0)
MEASUREMENT(reconnect_direct, "connect_and_hang_up", DIRECT)

const char *unless_preloadable(_unused_ const struct bench *bench)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	return "a sanitized drop-in cannot be preloaded";
#else
	return NULL;
#endif
}

const char *unless_direct_and_preloadable(const struct bench *bench)
{
	return unless_direct(bench) ?: unless_preloadable(bench);
}
