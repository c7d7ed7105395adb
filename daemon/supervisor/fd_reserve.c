/* SPDX-License-Identifier: MIT */
/* The descriptors that are kept for operators. */
#include "daemon/supervisor/fd_reserve.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/macro.h"

/* Every admin connection, and the files and sockets of a reload. */
#define RESERVE 96

int fd_reserve_check(int fd)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return -errno;
	return fd >= 0 && (rlim_t)fd >= limit.rlim_cur - MIN(RESERVE, limit.rlim_cur / 4) ? -EMFILE
											  : 0;
}
