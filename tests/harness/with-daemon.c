/* SPDX-License-Identifier: MIT */
/*
 * A private daemon for test scripts: with-daemon CONFIGURATION COMMAND...
 *
 * It fails if the command does, or if the daemon does not end cleanly.
 */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/daemon.h"

int main(int argc, char **argv)
{
	struct test_daemon *daemon;
	int status = -1;
	pid_t command;

	if (argc < 3)
		errx(2, "usage: with-daemon CONFIGURATION COMMAND...");
	if (test_daemon_start(&(struct test_daemon_options){ .config = argv[1] }, &daemon) < 0)
		return EXIT_FAILURE;

	setenv("VERBSD_SOCKET", daemon->socket, 1);
	errno = posix_spawnp(&command, argv[2], NULL, NULL, argv + 2, environ);
	if (errno != 0 || waitpid(command, &status, 0) < 0)
		warn("cannot run %s", argv[2]);

	if (status != 0)
		test_daemon_show_log(daemon);
	return test_daemon_stop(daemon) < 0 || status != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
