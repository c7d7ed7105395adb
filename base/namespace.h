/* SPDX-License-Identifier: MIT */
/* Telling network namespaces apart. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

/* The inode of this thread's, which is the same for all who share it. 0 without /proc. */
static inline uint64_t network_namespace(void)
{
	struct stat status;

	return stat("/proc/thread-self/ns/net", &status) == 0 ? status.st_ino : 0;
}
