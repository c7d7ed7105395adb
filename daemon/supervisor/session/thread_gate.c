/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/session/thread_gate.h"

#include <endian.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/supervisor/core/events.h"

/*
 * The main thread, one for each of 16 requests in flight, the soft device's, a sanitizer's, and
 * those that are still exiting.
 */
#define UNCHARGED_THREADS 32

#ifdef __s390__
#define CLONE_FLAGS 1
#else
#define CLONE_FLAGS 0
#endif
#define LOW_HALF (BYTE_ORDER == BIG_ENDIAN ? 4 : 0)

/* The worker's own filter denies clone3(), and the calls of other architectures. */
int thread_gate_install(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args[CLONE_FLAGS]) + LOW_HALF),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { ARRAY_SIZE(code), code };
	/*
	 * The second flag changes nothing here. Linux before 5.7 refuses it, and so gives no gate:
	 * before 5.5 one could not let a clone() go on, and the worker would wait for ever.
	 */
	const unsigned int flags =
		SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
	long fd;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -errno;
	fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	return fd < 0 ? -errno : (int)fd;
}

/* 0 if /proc hides the worker, or is that of another PID namespace. */
static uint64_t count_threads(pid_t worker)
{
	char path[32] = "";
	struct stat status;

	if (readlink("/proc/self", path, sizeof(path) - 1) < 0 ||
	    strtol(path, NULL, 10) != getpid())
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/task", worker);
	return stat(path, &status) < 0 ? 0 : status.st_nlink - 2;
}

static bool may_start_thread(const struct thread_gate *gate)
{
	static bool has_warned;
	uint64_t threads;

	if (*gate->worker == 0)
		return false;
	threads = count_threads(*gate->worker);
	if (threads == 0 && !has_warned) {
		has_warned = true;
		log_line(
			LOG_WARNING,
			"/proc does not show the workers, so nothing bounds the threads of one that is taken over; mount the /proc of verbsd's PID namespace, and put its user in the gid= group of hidepid");
	}
	if (threads < UNCHARGED_THREADS || threads - UNCHARGED_THREADS < *gate->granted)
		return true;
	log_limited(gate->log, LOG_ERR,
		    "its worker was refused a thread that it had not been granted");
	return false;
}

/* It fails for a request that has had its answer, or whose thread has gone. */
static void answer(const struct thread_gate *gate)
{
	struct seccomp_notif_resp response = { .id = gate->request->id };

	if (may_start_thread(gate))
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else
		response.error = -EAGAIN;
	(void)ioctl(gate->fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
	*gate->request = (struct seccomp_notif){};
}

static void on_request(int fd, _unused_ short what, void *data)
{
	struct thread_gate *gate = data;
	struct pollfd ready = { .fd = fd, .events = POLLIN };

	if (gate->request->pid != 0)
		answer(gate);
	if (poll(&ready, 1, 0) != 1 || !(ready.revents & (POLLIN | POLLHUP)))
		return;

	/* Once the worker has gone, the gate hangs up, and to read it could block. */
	if (ready.revents & POLLHUP)
		event_del(gate->readable);
	/* The kernel tells of a request once, so it goes straight to where our successor looks. */
	else if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, gate->request) == 0)
		answer(gate);
}

int thread_gate_watch(struct thread_gate *gate, struct event_base *events)
{
	if (gate->fd < 0)
		return 0;
	gate->readable = event_new(events, gate->fd, EV_READ | EV_PERSIST, on_request, gate);
	if (!gate->readable || event_add(gate->readable, NULL) < 0)
		return -ENOMEM;
	if (gate->request->pid != 0)
		event_active(gate->readable, EV_READ, 0);
	return 0;
}

void thread_gate_clear(struct thread_gate *gate)
{
	event_freep(&gate->readable);
	closep(&gate->fd);
}
