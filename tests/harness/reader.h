/* SPDX-License-Identifier: MIT */
/* Waiting until another thread sleeps in read(), for tests that use Check. */
#pragma once

#include <check.h>
#include <fcntl.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline bool is_reading(pid_t tid)
{
	char path[64], text[32] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	ck_assert_int_gt(read(fd, text, sizeof(text) - 1), 0);
	close(fd);
	return text[0] != 'r' && strtol(text, NULL, 10) == SYS_read;
}

/* `*tid` is 0 until the thread has set it. */
static inline void wait_until_reading(const _Atomic pid_t *tid)
{
	while (!*tid || !is_reading(*tid))
		sched_yield();
}
