/* SPDX-License-Identifier: MIT */
/* Memory that another process can map, and cannot shrink under us. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/macro.h"

/* Rounds `*size` up to whole pages, huge ones if asked. Returns the memfd, or a negative errno. */
static inline int memfd_new_sealed(const char *name, size_t *size, bool huge)
{
	_cleanup_(closep) int fd =
		memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | (huge ? MFD_HUGETLB : 0));
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	*size = align_up(*size, huge ? (uint64_t)status.st_blksize : (uint64_t)getpagesize());
	if (ftruncate(fd, (off_t)*size) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;
	return take_fd(&fd);
}
