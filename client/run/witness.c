/* SPDX-License-Identifier: MIT */
#include "client/run/witness.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "client/core/command.h"
#include "proto/witness.h"

/* Where the witness has its descriptors. It closes all others but stderr. */
#define LISTENER STDIN_FILENO
#define FIRST_PROCESS STDOUT_FILENO

/* The latest processes that have asked for a verbs library. One is enough to speak of. */
static struct wanter {
	/* 0 for none. */
	pid_t pid;
	struct witness_packet packet;
} wanters[256];

static void speak(pid_t first)
{
	const struct wanter *named = NULL;

	for (const struct wanter *each = wanters; each < wanters + ARRAY_SIZE(wanters); each++) {
		if (each->pid == 0)
			continue;
		/* One that runs on in the background may yet use a device. */
		if (each->pid != first && kill(each->pid, 0) == 0)
			return;
		if (!named)
			named = each;
	}
	if (named)
		tell("%.*s loaded a verbs library and never opened a device, so any traffic probably went over TCP; set VERBSD_DEBUG=1 to see its verbs",
		     (int)sizeof(named->packet.program), named->packet.program);
}

/* Returns whether there is more to wait for. */
static bool hear(int connection, pid_t first)
{
	static size_t count;
	socklen_t size = sizeof(struct ucred);
	struct witness_packet packet;
	struct ucred peer;

	/* Anyone can connect to an abstract name. Root's job may change its user. */
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    (geteuid() != 0 && peer.uid != geteuid()))
		return true;

	/* What is lost may have been of an open device. */
	witness_set_patience(connection);
	if (recv(connection, &packet, sizeof(packet), 0) != sizeof(packet))
		return false;

	if (packet.news == WITNESS_WANTS)
		wanters[count++ % ARRAY_SIZE(wanters)] = (struct wanter){ peer.pid, packet };
	for (size_t i = 0; packet.news == WITNESS_DESCRIBES && i < ARRAY_SIZE(wanters); i++)
		if (wanters[i].pid == peer.pid)
			wanters[i].pid = 0;
	if (packet.news == WITNESS_EXITS && peer.pid == first) {
		speak(first);
		return false;
	}
	return packet.news != WITNESS_SERVED;
}

static void watch(pid_t first)
{
	struct pollfd events[] = { { LISTENER, POLLIN }, { FIRST_PROCESS, POLLIN } };

	while (poll(events, ARRAY_SIZE(events), -1) > 0) {
		/* After the poll, so that all that was said before the end is heard. */
		/* cppcheck-suppress nullPointer ; the address is optional */
		_cleanup_(closep) int connection = accept4(LISTENER, NULL, NULL, SOCK_CLOEXEC);

		if (connection < 0 && errno == EAGAIN && events[1].revents) {
			speak(first);
			return;
		}
		if (connection >= 0 ? !hear(connection, first) : errno != EAGAIN)
			return;
	}
}

/* It has nothing of the job's but stderr, and no signal for the job reaches it. */
static bool stand_aside(int listener, int process)
{
	const int copies[] = { fcntl(listener, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
			       fcntl(process, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "verbsd-witness");
	if (dup2(copies[0], LISTENER) < 0 || dup2(copies[1], FIRST_PROCESS) < 0)
		return false;
	closefrom(STDERR_FILENO + 1);
	return setsid() > 0 && chdir("/") == 0;
}

/* It is a grandchild, so that the program has no child of which it does not know. */
static void spawn(int listener, int process)
{
	const struct sigaction ignore = { .sa_handler = SIG_IGN };
	const pid_t first = getpid();
	struct sigaction inherited;
	pid_t child;

	/* A SIGCHLD could stay pending for the program. */
	sigaction(SIGCHLD, &ignore, &inherited);
	child = fork();
	if (child == 0) {
		if (stand_aside(listener, process) && fork() == 0)
			watch(first);
		_exit(EXIT_SUCCESS);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	sigaction(SIGCHLD, &inherited, NULL);
}

static bool adopts_orphans(void)
{
	int is_subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
	return is_subreaper || getpid() == 1;
}

static void tell_witness(enum witness_news news)
{
	const struct witness_address address = witness_address(getenv(WITNESS_VARIABLE));
	_cleanup_(closep) int fd = address.size > 0 ? witness_socket() : -1;

	if (fd >= 0)
		witness_send(fd, &address, news);
}

void witness_start(bool will_exec)
{
	_cleanup_(closep) int listener = -1, process = -1;
	struct witness_address address;
	uint64_t random;
	char value[40];

	tell_witness(WITNESS_SERVED);
	unsetenv(WITNESS_VARIABLE);
	if ((will_exec && adopts_orphans()) || fcntl(STDERR_FILENO, F_GETFD) < 0 ||
	    getrandom(&random, sizeof(random), 0) != sizeof(random))
		return;

	snprintf(value, sizeof(value), "%d-%016" PRIx64, getpid(), random);
	address = witness_address(value);
	listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	process = (int)syscall(SYS_pidfd_open, getpid(), 0);
	if (listener < 0 || process < 0 ||
	    bind(listener, (const struct sockaddr *)&address.socket, address.size) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return;
	spawn(listener, process);
	need(setenv(WITNESS_VARIABLE, value, 1) == 0);
}

void witness_stop(void)
{
	tell_witness(WITNESS_EXITS);
}
