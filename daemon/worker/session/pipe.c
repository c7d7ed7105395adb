/* SPDX-License-Identifier: MIT */
#include "daemon/worker/session/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_pipe(int fd, int mask, int wanted)
{
	const int flags = fcntl(fd, F_GETFL);
	struct stat status;

	return flags >= 0 && (flags & mask) == wanted && fstat(fd, &status) == 0 &&
	       S_ISFIFO(status.st_mode);
}

bool pipe_is_writing_end(int fd)
{
	return is_pipe(fd, O_ACCMODE | O_NONBLOCK, O_WRONLY | O_NONBLOCK);
}

/* Given one that is open for writing too, vmsplice() would hand the client our pages. */
bool pipe_is_reading_end(int fd)
{
	return is_pipe(fd, O_ACCMODE, O_RDONLY);
}

bool pipe_put(int writing_end, const void *bytes, size_t size)
{
	const struct iovec iov = { (void *)bytes, size };
	ssize_t written = pwritev2(writing_end, &iov, 1, -1, RWF_NOWAIT);

	/*
	 * Not before Linux 6.4, nor on a FIFO or a pipe that has been spliced to. A client that
	 * then clears O_NONBLOCK stalls its own session here.
	 */
	if (written < 0 && errno == EOPNOTSUPP)
		written = write(writing_end, bytes, size);
	/* A client that has closed its end loses nothing that it wanted. */
	return written >= 0 || errno != EAGAIN;
}

ssize_t pipe_take(int reading_end, void *bytes, size_t size)
{
	/* A read() could block, since O_NONBLOCK is the program's to choose. */
	return vmsplice(reading_end, &(struct iovec){ bytes, size }, 1, SPLICE_F_NONBLOCK);
}
