/* SPDX-License-Identifier: MIT */
/* The calls that tell of a file without opening it, for the tenant's files. */
#include <dirent.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "dropin/cm/node.h"
#include "dropin/libc/wrap.h"
#include "dropin/machine/proxy.h"

#if VBI_SHARES

static int give_stat(const struct place *place, struct stat *status)
{
	if (place->error)
		return fail_with(place->error);
	place_stat(place, status);
	return 0;
}

static _noinline_ bool stat_proxy(int fd, struct stat *status)
{
	struct place place;

	place_find(&place, fd, "", AT_EMPTY_PATH);
	return !place.host_path && give_stat(&place, status) == 0;
}

#define IS_PROXY(fd, status) ((fd) >= 0 && proxy_is_likely(fd) && stat_proxy(fd, status))

/*
 * A program that was built for a glibc before 2.33, as conda's and Python's wheels are, calls
 * __xstat() for stat(), and so on. A glibc may let dlsym() find only one of the two families. These
 * stand in for the other, whose struct on these machines is the kernel's.
 */
static int raw_fstatat(int at, const char *path, struct stat *status, int flags)
{
	return (int)syscall(SYS_newfstatat, at, path, status, flags);
}

/* Returns whether it has a result, which it has unless the path stays among the host's files. */
static _noinline_ bool stat_near(int at, const char *path, struct stat *status, int flags, int *r)
{
	struct place place;

	place_find(&place, at, path, flags);
	if (place.host_path == path)
		return false;
	*r = place.host_path ? raw_fstatat(at, place.host_path, status, flags)
			     : give_stat(&place, status);
	return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): lists of arguments bring their own. */

#define WRAP_STAT(name, parameters, arguments, at, flags)                                        \
	WRAPPER(int, name, parameters)                                                           \
	{                                                                                        \
		int r;                                                                           \
                                                                                                 \
		if (unlikely(place_may_be_ours(at, path)) &&                                     \
		    stat_near(at, path, status, flags, &r))                                      \
			return r;                                                                \
		return NEXT(name) ? NEXT(name) arguments : raw_fstatat(at, path, status, flags); \
	}

#define WRAP_FSTAT(name, parameters, arguments)                                              \
	WRAPPER(int, name, parameters)                                                       \
	{                                                                                    \
		int r;                                                                       \
                                                                                             \
		if (IS_PROXY(fd, status))                                                    \
			return 0;                                                            \
		r = NEXT(name) ? NEXT(name) arguments : (int)syscall(SYS_fstat, fd, status); \
		if (r == 0)                                                                  \
			node_disguise(fd, status);                                           \
		return r;                                                                    \
	}

/* NOLINTEND(bugprone-macro-parentheses) */

#define WRAP_NEW_FAMILY(stat, lstat, fstatat, fstat)                                       \
	WRAP_STAT(stat, (const char *path, status_t *status), (path, status), AT_FDCWD, 0) \
	WRAP_STAT(lstat, (const char *path, status_t *status), (path, status), AT_FDCWD,   \
		  AT_SYMLINK_NOFOLLOW)                                                     \
	WRAP_STAT(fstatat, (int at, const char *path, status_t *status, int flags),        \
		  (at, path, status, flags), at, flags)                                    \
	WRAP_FSTAT(fstat, (int fd, status_t *status), (fd, status))

#define WRAP_OLD_FAMILY(stat, lstat, fstatat, fstat)                                             \
	WRAP_STAT(stat, (int version, const char *path, status_t *status),                       \
		  (version, path, status), AT_FDCWD, 0)                                          \
	WRAP_STAT(lstat, (int version, const char *path, status_t *status),                      \
		  (version, path, status), AT_FDCWD, AT_SYMLINK_NOFOLLOW)                        \
	WRAP_STAT(fstatat, (int version, int at, const char *path, status_t *status, int flags), \
		  (version, at, path, status, flags), at, flags)                                 \
	WRAP_FSTAT(fstat, (int version, int fd, status_t *status), (version, fd, status))

typedef struct stat status_t;

WRAP_NEW_FAMILY(stat, lstat, fstatat, fstat)
WRAP_NEW_FAMILY(stat64, lstat64, fstatat64, fstat64)
WRAP_OLD_FAMILY(__xstat, __lxstat, __fxstatat, __fxstat)
WRAP_OLD_FAMILY(__xstat64, __lxstat64, __fxstatat64, __fxstat64)

static int give_statx(const struct place *place, struct statx *extended)
{
	struct stat status;

	if (give_stat(place, &status) < 0)
		return -1;
	*extended = (struct statx){
		.stx_mask = STATX_BASIC_STATS,
		.stx_blksize = (uint32_t)status.st_blksize,
		.stx_nlink = (uint32_t)status.st_nlink,
		.stx_mode = (uint16_t)status.st_mode,
		.stx_ino = status.st_ino,
		.stx_size = (uint64_t)status.st_size,
		.stx_blocks = (uint64_t)status.st_blocks,
		.stx_rdev_major = major(status.st_rdev),
		.stx_rdev_minor = minor(status.st_rdev),
		.stx_dev_major = major(status.st_dev),
		.stx_dev_minor = minor(status.st_dev),
	};
	return 0;
}

WRAP_PATH(int, statx, (int at, const char *path, int flags, unsigned int mask, struct statx *out),
	  (at, path, flags, mask, out), at, flags, give_statx(place, out))

/* The file system is the one that the host has at the top of the path. */
#define TOP (strncmp(place->path, "/dev", strlen("/dev")) == 0 ? "/dev" : "/sys")

WRAP_PATH_64(int, statfs, (const char *path, struct statfs *out), (path, out), AT_FDCWD, 0,
	     place->error ? fail_with(place->error) : NEXT(statfs)(TOP, out))
WRAP_PATH_64(int, statvfs, (const char *path, struct statvfs *out), (path, out), AT_FDCWD, 0,
	     place->error ? fail_with(place->error) : NEXT(statvfs)(TOP, out))

static int give_access(const struct place *place, int wanted)
{
	struct stat status;

	if (give_stat(place, &status) < 0)
		return -1;
	return (mode_t)wanted & ~status.st_mode & S_IRWXO ? fail_with(EACCES) : 0;
}

#define WRAP_ACCESS(name)                                                                 \
	WRAP_PATH(int, name, (const char *path, int wanted), (path, wanted), AT_FDCWD, 0, \
		  give_access(place, wanted))

WRAP_ACCESS(access)
WRAP_ACCESS(eaccess)
WRAP_ACCESS(euidaccess)
WRAP_PATH(int, faccessat, (int at, const char *path, int wanted, int flags),
	  (at, path, wanted, flags), at, flags, give_access(place, wanted))

/* No file has an extended attribute. */
#define WRAP_XATTR(get, list, flags)                                                              \
	WRAP_PATH(ssize_t, get, (const char *path, const char *name, void *value, size_t size),   \
		  (path, name, value, size), AT_FDCWD, flags, fail_with(place->error ?: ENODATA)) \
	WRAP_PATH(ssize_t, list, (const char *path, char *names, size_t size),                    \
		  (path, names, size), AT_FDCWD, flags,                                           \
		  place->error ? fail_with(place->error) : 0)

WRAP_XATTR(getxattr, listxattr, 0)
WRAP_XATTR(lgetxattr, llistxattr, AT_SYMLINK_NOFOLLOW)

#endif
