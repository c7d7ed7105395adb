/* SPDX-License-Identifier: MIT */
/*
 * Where a path leads. Below /dev/infiniband, and below each of the kernel's infiniband* and rdma_cm
 * directories in /sys, are the tenant's files, which its worker makes up. All else is the host's. A
 * path can cross between the two, by a symlink or by "..".
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>
#include <verbsd/private.h>

struct place {
	/* The errno of a path that leads nowhere. */
	int error;
	/* If the file is the host's, the path to give the kernel in place of the program's. */
	const char *host_path;
	/* The rest is for a file of the tenant's. Its path has no symlink and no dots. */
	char path[PATH_MAX];
	struct vbi_file file;
	char data[PATH_MAX + 1];
};

#pragma GCC visibility push(hidden)

/* Whether place_find() is needed. For nearly every path it is not, which takes no system call. */
bool place_may_be_ours(int directory, const char *path);

/* Takes AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH, and ignores other flags. It keeps errno. */
void place_find(struct place *place, int directory, const char *path, int flags);

/* As stat() would for the tenant's file at such a path. `name` is of a file in it, or NULL. */
ino_t place_inode(const char *path, const char *name);
void place_stat(const struct place *place, struct stat *status);

#pragma GCC visibility pop
