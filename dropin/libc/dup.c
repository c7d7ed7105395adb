/* SPDX-License-Identifier: MIT */
/* The calls with which a program names its stderr. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/fd_path.h"
#include "base/macro.h"
#include "dropin/cm/node.h"
#include "dropin/core/stderr.h"
#include "dropin/libc/next.h"
#include "dropin/libc/open.h"

DEFINE_NEXT(dup2)
DEFINE_NEXT(dup3)
DEFINE_NEXT(freopen)
DEFINE_NEXT(freopen64)

static int adopt_if_stderr(int fd)
{
	if (fd == STDERR_FILENO)
		stderr_adopt();
	return fd;
}

int dup3(int fd, int fd2, int flags)
{
	return adopt_if_stderr(node_replaced(fd, NEXT(dup3)(fd, fd2, flags)));
}

int dup2(int fd, int fd2)
{
	return adopt_if_stderr(node_replaced(fd, NEXT(dup2)(fd, fd2)));
}

typedef FILE *freopen_fn(const char *path, const char *mode, FILE *stream);

/* A stream takes no other descriptor, so it opens that of the tenant's file anew. */
static _noinline_ FILE *reopen_near(freopen_fn *next, const char *path, const char *mode,
				    FILE *stream)
{
	_cleanup_(closep) int fd = -1;
	struct place place;
	int error;

	place_find(&place, AT_FDCWD, path, 0);
	if (place.host_path)
		return next(place.host_path, mode, stream);
	fd = place_open(&place, open_flags_of(mode) | O_CLOEXEC);
	if (fd >= 0)
		return next(FD_PATH(fd), mode, stream);
	/* A failure closes the stream too. */
	error = errno;
	(void)next("", mode, stream);
	errno = error;
	return NULL;
}

static FILE *reopen(freopen_fn *next, const char *path, const char *mode, FILE *stream)
{
	FILE *reopened = place_may_be_ours(AT_FDCWD, path) ? reopen_near(next, path, mode, stream)
							   : next(path, mode, stream);

	if (reopened && reopened == stderr)
		adopt_if_stderr(fileno(reopened));
	return reopened;
}

/* Under its own name, which a header for 64-bit offsets would change into the other's. */
FILE *small_freopen(const char *path, const char *mode, FILE *stream) __asm__("freopen");

FILE *small_freopen(const char *path, const char *mode, FILE *stream)
{
	return reopen(NEXT(freopen), path, mode, stream);
}

FILE *freopen64(const char *restrict filename, const char *restrict modes, FILE *restrict stream)
{
	return reopen(NEXT(freopen64), filename, modes, stream);
}
