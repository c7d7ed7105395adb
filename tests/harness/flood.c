/* SPDX-License-Identifier: MIT */
/* The processes of a noisy tenant. What cannot be set up ends the program. */
#include "tests/harness/flood.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "tests/harness/must.h"

#define MOST_SECONDS 120
#define MOST_TRIES 10000000
#define SILENT_CONNECTIONS 64
#define PROCESSES 4

/* Shared with the processes. */
struct flood {
	_Atomic uint64_t connections, requests;
	pid_t processes[PROCESSES];
};

/* Closes `ready` once it is set up. */
typedef void flooder(struct flood *flood, const char *path, int ready);

static void ask(struct flood *flood, const char *path, int ready)
{
	struct vb_session *session;
	struct vb_context *context;

	MUST(vb_connect(path, &session));
	MUST(vb_open_device(session, "soft0", &context));
	close(ready);

	/* Both go to the supervisor's ledger, and past the quota so does the refusal. */
	for (int i = 0; i < MOST_TRIES; i++) {
		struct vb_pd *pd;
		const int r = vb_alloc_pd(context, &pd);

		if (r != -EDQUOT && r != -EAGAIN)
			MUST(r);
		if (r == 0 && i % 2)
			MUST(vb_dealloc_pd(pd));
		flood->requests++;
	}
}

/* Says nothing, and hangs up when it has made `kept` more. */
static void dial(struct flood *flood, const char *path, int kept)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int sockets[SILENT_CONNECTIONS];

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	for (int i = 0; i < kept; i++)
		sockets[i] = -1;
	for (int i = 0; i < MOST_TRIES; i++) {
		int *fd = &sockets[i % kept];

		closep(fd);
		*fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
		if (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof(address)) < 0)
			err(EXIT_FAILURE, "cannot connect to %s", path);
		flood->connections++;
	}
}

static void dial_and_linger(struct flood *flood, const char *path, int ready)
{
	close(ready);
	dial(flood, path, SILENT_CONNECTIONS);
}

static void dial_and_hang_up(struct flood *flood, const char *path, int ready)
{
	close(ready);
	dial(flood, path, 1);
}

static void become_noisy(void)
{
	if (setgroups(0, NULL) < 0 || setgid(FLOOD_UID) < 0 || setuid(FLOOD_UID) < 0)
		err(EXIT_FAILURE, "cannot become user %d", FLOOD_UID);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	signal(SIGALRM, SIG_DFL);
	alarm(MOST_SECONDS);
}

static pid_t spawn(struct flood *flood, flooder *run, const char *path)
{
	int ready[2];
	pid_t pid;
	char byte;

	fflush(NULL);
	if (pipe(ready) < 0)
		err(EXIT_FAILURE, "cannot make a pipe");
	pid = fork();
	if (pid < 0)
		err(EXIT_FAILURE, "cannot start a flood");
	if (pid == 0) {
		become_noisy();
		run(flood, path, ready[1]);
		_exit(EXIT_SUCCESS);
	}

	close(ready[1]);
	if (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) < 0)
		err(EXIT_FAILURE, "cannot wait for a flood");
	close(ready[0]);
	return pid;
}

struct flood *flood_start(const struct test_daemon *daemon)
{
	/* Those that need a session come before those that use them up. */
	static flooder *const flooders[PROCESSES] = { ask, ask, dial_and_linger, dial_and_hang_up };
	struct flood *flood = mmap(NULL, sizeof(*flood), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (flood == MAP_FAILED)
		err(EXIT_FAILURE, "cannot allocate a flood");
	for (size_t i = 0; i < PROCESSES; i++)
		flood->processes[i] = spawn(flood, flooders[i], daemon->socket);
	return flood;
}

struct flood_counts flood_count(const struct flood *flood)
{
	return (struct flood_counts){ flood->connections, flood->requests };
}

bool flood_stop(struct flood *flood)
{
	bool going = true;

	for (size_t i = 0; i < PROCESSES; i++) {
		int status = 0;

		kill(flood->processes[i], SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(flood->processes[i], &status, 0));
		going &= WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	}
	munmap(flood, sizeof(*flood));
	return going;
}
