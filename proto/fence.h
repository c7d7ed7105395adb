/* SPDX-License-Identifier: MIT */
/* A fence that the kernel runs in a client's threads, when a worker asks: see membarrier(2). */
#pragma once

#include <linux/membarrier.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For a client. False if the kernel or a seccomp filter refuses, so that none will reach it. */
static inline bool remote_fences_accept(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

static inline bool remote_fence_exists(void)
{
	const long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);

	return commands > 0 && (commands & MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

/* If this returns true, each thread of a process that accepts them has passed a full fence. */
static inline bool remote_fence(void)
{
	return syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0) == 0;
}
