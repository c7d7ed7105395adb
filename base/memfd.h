/* SPDX-License-Identifier: MIT */
/* Memory that another process can map, and cannot shrink under us. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/macro.h"

/* Rounds `*size` up to whole pages, huge ones if asked. Returns the memfd, or a negative errno. */
static inline int memfd_new_empty(const char *name, size_t *size, bool huge)
{
	_cleanup_(closep) int fd =
		memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | (huge ? MFD_HUGETLB : 0));
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	*size = align_up(*size, huge ? (uint64_t)status.st_blksize : (uint64_t)getpagesize());
	return take_fd(&fd);
}

static inline uint64_t file_size_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 ? UINT64_MAX : limit.rlim_cur;
}

/* A memfd counts as a file. Past RLIMIT_FSIZE this gives -EFBIG, without the kernel's SIGXFSZ. */
static inline int memfd_set_size(int fd, uint64_t size)
{
	if (size > file_size_limit())
		return -EFBIG;
	return ftruncate(fd, (off_t)size) < 0 ? -errno : 0;
}

static inline int memfd_seal(int fd)
{
	return fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ? -errno : 0;
}

/* All three steps. */
static inline int memfd_new_sealed(const char *name, size_t *size, bool huge)
{
	_cleanup_(closep) int fd = memfd_new_empty(name, size, huge);
	int r = fd < 0 ? fd : memfd_set_size(fd, *size);

	if (r == 0)
		r = memfd_seal(fd);
	return r < 0 ? r : take_fd(&fd);
}
