/* SPDX-License-Identifier: MIT */
/* A program that has closed 0, 1 and 2, and a thread of it that goes on using them. For Check. */
#pragma once

#include <check.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

struct closed_streams {
	int saved[STDERR_FILENO + 1];
	pthread_t thread;
	atomic_bool stop, met_a_file;
};

/* Calls of no bytes harm nothing, and fail with EBADF only where there is nothing to harm. */
static inline void *use_streams(void *argument)
{
	struct closed_streams *streams = argument;
	char byte = 0;

	while (!streams->stop) {
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			if (write(fd, &byte, 0) == 0 || errno != EBADF || read(fd, &byte, 0) == 0 ||
			    errno != EBADF)
				streams->met_a_file = true;
		sched_yield();
	}
	return NULL;
}

static inline void streams_close(struct closed_streams *streams)
{
	*streams = (struct closed_streams){};
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		streams->saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(fd);
	}
	ck_assert_int_eq(pthread_create(&streams->thread, NULL, use_streams, streams), 0);
}

/* Fails the test unless they have been closed all along. */
static inline void streams_restore(struct closed_streams *streams)
{
	streams->stop = true;
	ck_assert_int_eq(pthread_join(streams->thread, NULL), 0);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		ck_assert_msg(fcntl(fd, F_GETFD) < 0, "descriptor %d has been taken", fd);
		dup2(streams->saved[fd], fd);
		close(streams->saved[fd]);
	}
	ck_assert_msg(!streams->met_a_file, "one of 0 to 2 was taken for a moment");
}
