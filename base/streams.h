/* SPDX-License-Identifier: MIT */
/* For a program that may be started without stdin, stdout or stderr. */
#pragma once

#include <fcntl.h>
#include <paths.h>
#include <stdbool.h>
#include <unistd.h>

/*
 * Opens /dev/null with `flags` as each of 0 to 2 that is closed, so that no socket or file gets
 * that number, and with it the program's messages. False sets errno.
 */
static inline bool streams_fill(int flags)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		const int stream = fcntl(fd, F_GETFD) < 0 ? open(_PATH_DEVNULL, flags) : fd;

		if (stream < 0)
			return false;
	}
	return true;
}
