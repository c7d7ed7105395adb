/* SPDX-License-Identifier: MIT */
/* The calls that copy and close descriptors, for those of librdmacm's node. dup.c has two more. */
#include "dropin/cm/node.h"
#include "dropin/libc/wrap.h"

#if VBI_SHARES

WRAPPER(int, close, (int fd))
{
	node_closing(fd);
	return NEXT(close)(fd);
}

WRAPPER(int, dup, (int fd))
{
	return node_copied(fd, NEXT(dup)(fd));
}

typedef int fcntl_fn(int fd, int command, void *argument);

static int control(fcntl_fn *next, int fd, int command, void *argument)
{
	const int r = next(fd, command, argument);

	return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? node_copied(fd, r) : r;
}

/* On these machines, an optional argument is passed as any other is. */
WRAPPER(int, fcntl, (int fd, int command, void *argument))
{
	return control(NEXT(fcntl), fd, command, argument);
}

WRAPPER(int, fcntl64, (int fd, int command, void *argument))
{
	return control(NEXT(fcntl64), fd, command, argument);
}

#endif
