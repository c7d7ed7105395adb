/* SPDX-License-Identifier: MIT */
#include "dropin/libc/open.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "dropin/cm/node.h"
#include "dropin/libc/wrap.h"
#include "dropin/machine/proxy.h"
#include "proto/node.h"

int place_open(const struct place *place, int flags)
{
	SHIELD();
	const struct vbi_file *file = &place->file;
	const bool cloexec = flags & O_CLOEXEC;
	const bool writes = (flags & O_ACCMODE) != O_RDONLY;

	if (place->error)
		return fail_with(place->error == ENOENT && flags & O_CREAT ? EACCES : place->error);
	if (flags & O_DIRECTORY && file->type != DT_DIR)
		return fail_with(ENOTDIR);
	if (flags & O_PATH)
		return proxy_open(place->path, file->type, NULL, 0, cloexec);
	if (flags & O_CREAT && flags & O_EXCL)
		return fail_with(EEXIST);
	if (file->type == DT_LNK)
		return fail_with(ELOOP);
	if (strcmp(place->path, NODE_CM_PATH) == 0)
		return node_open(flags);
	/* A program may open a node to see that it can. Its proxy takes no command. */
	if (writes && file->type != DT_CHR)
		return fail_with(file->type == DT_DIR ? EISDIR : EACCES);
	/* sysfs opens an attribute that has no value, and fails a read with EINVAL. So does this.
	 */
	if (file->type == DT_REG && !file->has_data)
		return epoll_create1(cloexec ? EPOLL_CLOEXEC : 0);
	return proxy_open(place->path, file->type, file->data,
			  file->type == DT_REG ? file->size : 0, cloexec);
}

int open_flags_of(const char *mode)
{
	return (*mode != 'r'	    ? O_WRONLY | O_CREAT
		: strchr(mode, '+') ? O_RDWR
				    : O_RDONLY) |
	       (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

#if VBI_SHARES

static FILE *open_stream(const struct place *place, const char *mode)
{
	_cleanup_(closep) int fd = place_open(place, open_flags_of(mode));
	FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);

	if (stream)
		take_fd(&fd);
	return stream;
}

#define AT_FLAGS (flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0)

/* On these machines, an optional argument is passed as any other is. */
WRAP_PATH_64(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), AT_FDCWD,
	     AT_FLAGS, place_open(place, flags))
WRAP_PATH_64(int, openat, (int at, const char *path, int flags, mode_t mode),
	     (at, path, flags, mode), at, AT_FLAGS, place_open(place, flags))
WRAP_PATH_64(FILE *, fopen, (const char *path, const char *mode), (path, mode), AT_FDCWD, 0,
	     open_stream(place, mode))

/* What _FORTIFY_SOURCE makes of them. */
#define WRAP_FORTIFIED(open, openat)                                                           \
	WRAP_PATH(int, open, (const char *path, int flags), (path, flags), AT_FDCWD, AT_FLAGS, \
		  place_open(place, flags))                                                    \
	WRAP_PATH(int, openat, (int at, const char *path, int flags), (at, path, flags), at,   \
		  AT_FLAGS, place_open(place, flags))

WRAP_FORTIFIED(__open_2, __openat_2)
WRAP_FORTIFIED(__open64_2, __openat64_2)

#endif
