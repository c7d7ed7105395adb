/* SPDX-License-Identifier: MIT */
/* A private verbsd in a temporary directory. This needs neither Check nor libverbsd. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct test_daemon_options {
	const char *config; /* The text of the configuration file. NULL is an empty one. */
	bool soft; /* Pass --soft. */
	const char *program; /* If not NULL, the verbsd to run. */
	const char *output; /* If not NULL, it writes to this, and its log stays empty. */
	rlim_t memlock; /* If not 0, its RLIMIT_MEMLOCK, without the capability to pass it. */
	uid_t user; /* If not 0, its user and group. That takes root. */
};

struct test_daemon {
	pid_t pid;
	char *directory; /* Holds all of the following. */
	char *config;
	char *log; /* Its standard error, and that of its workers. */
	char *runtime_dir;
	char *socket;
	char *admin_socket;
	struct test_daemon_options options; /* Without `config`. */
	/* Set by a test that kills a worker on purpose. */
	bool workers_may_die;
};

/*
 * Runs $VERBSD_TEST_DAEMON, or else the daemon of this build, and returns when it is ready. It
 * gets SIGTERM if the calling thread ends, and has $VERBSD_TEST_PRELOAD as its LD_PRELOAD. A
 * failure is explained on standard error.
 */
int test_daemon_start(const struct test_daemon_options *options, struct test_daemon **daemon);

/* Ends it with `signal`, and keeps its files. Returns the status from waitpid(). */
int test_daemon_halt(struct test_daemon *daemon, int signal);
/* After that, runs another with those files, and no descriptor store. */
int test_daemon_start_again(struct test_daemon *daemon);

/*
 * Stops and frees it. Fails, and shows the log, unless it exits with 0 and the log has neither a
 * sanitizer's report nor a worker's death.
 */
int test_daemon_stop(struct test_daemon *daemon);

/* Copies the log to standard error. */
void test_daemon_show_log(const struct test_daemon *daemon);
