/* SPDX-License-Identifier: MIT */
/* Starts a private verbsd as a service manager would, and judges how it ended. */
#include "tests/harness/daemon.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "tests/harness/scratch.h"

/* A guard against hanging, which an emulated CPU under load must not reach. */
#define PATIENCE_MS 60000

/* The tests that are installed have the installed one. */
#ifndef DEFAULT_DAEMON
#define DEFAULT_DAEMON BUILD_DIRECTORY "/daemon/verbsd"
#endif

/* What the supervisor logs about a worker that did not exit with 0. */
#define WORKER_DEATH "worker died"

static struct test_daemon *daemon_new(void)
{
	struct test_daemon *daemon = calloc(1, sizeof(*daemon));

	if (!daemon)
		err(EXIT_FAILURE, "cannot allocate a daemon");
	daemon->directory = scratch_create("verbsd");
	daemon->config = format_string("%s/verbsd.conf", daemon->directory);
	daemon->log = format_string("%s/verbsd.log", daemon->directory);
	daemon->runtime_dir = format_string("%s/run", daemon->directory);
	daemon->socket = format_string("%s/socket", daemon->runtime_dir);
	daemon->admin_socket = format_string("%s/admin", daemon->runtime_dir);
	return daemon;
}

static void daemon_free(struct test_daemon *daemon)
{
	scratch_remove(daemon->directory);
	free(daemon->directory);
	free(daemon->config);
	free(daemon->log);
	free(daemon->runtime_dir);
	free(daemon->socket);
	free(daemon->admin_socket);
	free(daemon);
}

void test_daemon_show_log(const struct test_daemon *daemon)
{
	_cleanup_(freep) char *log = read_text_file(daemon->log);
	char *rest = log;

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (*line)
			fprintf(stderr, "# log: %s\n", line);
}

static int listen_for_readiness(const char *path)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (fd < 0)
		return -errno;
	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, path, strlen(path));
	unlink(path);
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return take_fd(&fd);
}

static void limit_memlock(rlim_t bytes)
{
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }) < 0)
		err(EXIT_FAILURE, "cannot set RLIMIT_MEMLOCK");
	if (geteuid() == 0 && prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK) < 0)
		err(EXIT_FAILURE, "cannot drop CAP_IPC_LOCK");
}

static void change_user(const struct test_daemon *daemon, uid_t user, const char *notify)
{
	if ((mkdir(daemon->runtime_dir, 0755) < 0 && errno != EEXIST) ||
	    chown(daemon->runtime_dir, user, user) < 0 || chown(notify, user, user) < 0 ||
	    setgroups(0, NULL) < 0 || setgid(user) < 0 || setuid(user) < 0)
		err(EXIT_FAILURE, "cannot become uid %u", user);
}

static _Noreturn void exec_daemon(const struct test_daemon *daemon,
				  const struct test_daemon_options *options, const char *notify)
{
	const int log = open(daemon->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	const int output = options->output ? open(options->output, O_WRONLY | O_CLOEXEC) : log;
	const char *program = options->program ? options->program : getenv("VERBSD_TEST_DAEMON");
	const char *preload = getenv("VERBSD_TEST_PRELOAD");

	if (log < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
		err(EXIT_FAILURE, "cannot write to %s", daemon->log);
	if (options->memlock)
		limit_memlock(options->memlock);
	if (options->user)
		change_user(daemon, options->user, notify);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	setenv("NOTIFY_SOCKET", notify, 1);
	unsetenv("JOURNAL_STREAM");
	if (preload)
		setenv("LD_PRELOAD", preload, 1);

	if (!program)
		program = DEFAULT_DAEMON;
	execl(program, program, "--config", daemon->config, "--runtime-dir", daemon->runtime_dir,
	      options->soft ? "--soft" : NULL, NULL);
	err(EXIT_FAILURE, "cannot run %s", program);
}

static int open_process(pid_t pid)
{
	const int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "cannot watch the daemon");
	return fd;
}

static int wait_until_ready(pid_t pid, int notify)
{
	_cleanup_(closep) int process = open_process(pid);
	struct pollfd fds[] = { { notify, POLLIN }, { process, POLLIN } };

	for (;;) {
		char message[1024] = "";

		if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), PATIENCE_MS)) <= 0)
			return -ETIMEDOUT;
		if (fds[1].revents)
			return -ESRCH;
		if (recv(notify, message, sizeof(message) - 1, 0) < 0)
			return -errno;
		if (strstr(message, "READY=1"))
			return 0;
	}
}

int test_daemon_halt(struct test_daemon *daemon, int signal)
{
	const pid_t pid = daemon->pid;
	_cleanup_(closep) int process = open_process(pid);
	int status = -1;

	kill(pid, signal);
	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ process, POLLIN }, 1, PATIENCE_MS)) <= 0)
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return status;
}

int test_daemon_start_again(struct test_daemon *daemon)
{
	_cleanup_(freep) char *path = format_string("%s/notify", daemon->directory);
	_cleanup_(closep) int notify = listen_for_readiness(path);
	int r;

	if (notify < 0)
		return notify;

	fflush(NULL);
	daemon->pid = fork();
	if (daemon->pid < 0)
		return -errno;
	if (daemon->pid == 0)
		exec_daemon(daemon, &daemon->options, path);

	r = wait_until_ready(daemon->pid, notify);
	if (r < 0)
		test_daemon_halt(daemon, SIGTERM);
	return r;
}

int test_daemon_start(const struct test_daemon_options *options, struct test_daemon **out)
{
	struct test_daemon *daemon = daemon_new();
	int r;

	write_text_file(daemon->config, options->config ? options->config : "");
	daemon->options = *options;
	daemon->options.config = NULL;
	r = test_daemon_start_again(daemon);
	if (r < 0) {
		fprintf(stderr, "# The daemon did not get ready: %s\n", strerror(-r));
		test_daemon_show_log(daemon);
		daemon_free(daemon);
		return r;
	}

	*out = daemon;
	return 0;
}

static const char *find_fault(const struct test_daemon *daemon, int status)
{
	_cleanup_(freep) char *log = read_text_file(daemon->log);

	if (!log)
		return "its log is gone";
	if (strstr(log, "Sanitizer") || strstr(log, "runtime error:"))
		return "a sanitizer made a report";
	if (!daemon->workers_may_die && strstr(log, WORKER_DEATH))
		return "a worker died";
	return status == 0 ? NULL : "it did not exit with 0";
}

int test_daemon_stop(struct test_daemon *daemon)
{
	const int status = test_daemon_halt(daemon, SIGTERM);
	const char *fault = find_fault(daemon, status);

	if (fault) {
		fprintf(stderr, "# The daemon failed: %s (wait status %#x).\n", fault, status);
		test_daemon_show_log(daemon);
	}
	daemon_free(daemon);
	return fault ? -EIO : 0;
}
