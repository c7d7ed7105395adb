/* SPDX-License-Identifier: MIT */
#include "client/selftest/task.h"

#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "client/core/command.h"

#define DIRECTORY_TEMPLATE "/verbsd-XXXXXX"
/* Leaves room in a socket's address for the directories that the tests make below ours. */
#define BASE_MAX_BYTES 40
#define WALK_DESCRIPTORS 8
/* A process that is stuck in a driver does not die, and is left behind after this long. */
#define KILL_PATIENCE_SECONDS 3
#define KILL_ROUND_NSEC (20 * NSEC_PER_MSEC)
#define LAST_LINES 3

static char directory[BASE_MAX_BYTES + sizeof(DIRECTORY_TEMPLATE)];
static struct task *tasks;
static uint64_t end_of_time;
static sigset_t signals;
static bool interrupted;

int tasks_begin(uint64_t deadline)
{
	static const int awaited[] = { SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM };
	const char *base = getenv("TMPDIR");

	if (!base || !*base)
		base = "/tmp";
	if (*base != '/' || strlen(base) > BASE_MAX_BYTES)
		return fail("TMPDIR cannot hold the tests' sockets; make it an absolute path of at "
			    "most %d bytes",
			    BASE_MAX_BYTES);

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&signals, awaited[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* Tests and daemons make process groups of their own, so this is how to find them all. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	end_of_time = deadline;

	snprintf(directory, sizeof(directory), "%s" DIRECTORY_TEMPLATE, base);
	if (!mkdtemp(directory))
		return fail("cannot make a directory in %s: %m; set TMPDIR to another", base);
	return EXIT_SUCCESS;
}

const char *tasks_directory(void)
{
	return directory;
}

bool tasks_have_time(void)
{
	return !interrupted && clock_now() < end_of_time;
}

bool tasks_were_interrupted(void)
{
	return interrupted;
}

/* Returns whether any child is left. */
static bool reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (struct task *task = tasks; task; task = task->next)
			if (task->pid == pid && !task->has_ended) {
				task->has_ended = true;
				task->wait_status = status;
			}
	return pid == 0;
}

static void await_signal(uint64_t until)
{
	const uint64_t now = clock_now(), left = until > now ? until - now : 0;
	const struct timespec timeout = { (time_t)(left / NSEC_PER_SEC),
					  (long)(left % NSEC_PER_SEC) };
	const int number = sigtimedwait(&signals, NULL, &timeout);

	if (number > 0 && number != SIGCHLD)
		interrupted = true;
}

void tasks_wait(uint64_t until)
{
	await_signal(MIN(until, end_of_time));
	reap();
}

static _Noreturn void give_up(const char *what)
{
	tell("cannot %s: %m", what);
	tasks_end();
	exit(EXIT_FAILURE);
}

static void enter_task(int output)
{
	const int nothing = open("/dev/null", O_RDONLY);

	if (setsid() < 0 || nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 ||
	    dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
	    setenv("TMPDIR", directory, 1) < 0)
		err(EXIT_FAILURE, "cannot set up a process");
	closefrom(STDERR_FILENO + 1);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

struct task *task_fork(void)
{
	struct task *task = calloc(1, sizeof(*task));
	int output;

	need(task);
	task->next = tasks;
	tasks = task;
	snprintf(task->output, sizeof(task->output), "%s/output-XXXXXX", directory);
	output = mkostemp(task->output, O_APPEND | O_CLOEXEC);
	if (output < 0)
		give_up("make a file in TMPDIR");

	task->pid = fork();
	if (task->pid < 0)
		give_up("start a process");
	if (task->pid == 0) {
		enter_task(output);
		return NULL;
	}
	close(output);
	return task;
}

struct task *task_start(const char *const *arguments, const char *const *variables)
{
	struct task *task = task_fork();

	if (task)
		return task;
	for (; *variables; variables++)
		need(putenv((char *)*variables) == 0);
	execv(arguments[0], (char *const *)arguments);
	warn("cannot run %s", arguments[0]);
	_exit(EXIT_FAILURE);
}

void task_kill(const struct task *task)
{
	if (!task->has_ended)
		kill(task->pid, SIGKILL);
}

enum task_end task_finish(const struct task *task)
{
	const uint64_t limit = clock_now() + TASK_PATIENCE_SECONDS * NSEC_PER_SEC;

	while (!task->has_ended && tasks_have_time() && clock_now() < limit)
		tasks_wait(limit);
	if (task->has_ended)
		return TASK_ENDED;
	task_kill(task);
	return clock_now() < limit ? TASK_OUT_OF_TIME : TASK_STUCK;
}

/* It is empty if the file cannot be read. */
static char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file || getdelim(&text, &size, '\0', file) < 0) {
		free(text);
		need((text = strdup("")));
	}
	if (file)
		fclose(file);
	return text;
}

char *task_read(const struct task *task)
{
	return read_file(task->output);
}

char *task_last_words(const struct task *task)
{
	_cleanup_(freep) char *output = task_read(task);
	const bool was_killed = task->has_ended && WIFSIGNALED(task->wait_status);
	char *start = output + strlen(output), *words;

	while (start > output && start[-1] == '\n')
		*--start = '\0';
	for (int lines = 1; start > output; start--)
		if (start[-1] == '\n') {
			if (lines++ == LAST_LINES)
				break;
			start[-1] = ' ';
		}
	need(asprintf(&words, "%s%s%s", start, was_killed ? " It died: " : "",
		      was_killed ? strsignal(WTERMSIG(task->wait_status)) : "") >= 0);
	return words;
}

/* A child keeps its number until we reap it, so this cannot hit a stranger. */
static void kill_children(void)
{
	_cleanup_(globfree) glob_t processes = {};

	glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &processes);
	for (size_t i = 0; i < processes.gl_pathc; i++) {
		_cleanup_(freep) char *status = read_file(processes.gl_pathv[i]);
		const char *fields = strrchr(status, ')');

		if (fields && strtol(fields + strlen(") S"), NULL, 10) == getpid())
			kill((pid_t)strtol(status, NULL, 10), SIGKILL);
	}
}

static int remove_entry(const char *path, _unused_ const struct stat *status, _unused_ int type,
			_unused_ struct FTW *walk)
{
	return remove(path);
}

void tasks_end(void)
{
	const uint64_t limit = clock_now() + KILL_PATIENCE_SECONDS * NSEC_PER_SEC;

	/* The children of those that die become ours. */
	while (reap() && clock_now() < limit) {
		kill_children();
		await_signal(clock_now() + KILL_ROUND_NSEC);
	}
	if (reap())
		tell("a process of the test has been killed, and is still in the kernel");
	if (nftw(directory, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0)
		tell("cannot remove %s: %m", directory);

	while (tasks) {
		struct task *task = tasks;

		tasks = task->next;
		free(task);
	}
}
