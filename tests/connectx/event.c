/* SPDX-License-Identifier: MIT */
#include "tests/connectx/event.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tests/connectx/host.h"

int events_open(struct events *events, size_t size)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	fcntl(ends[1], F_SETFL, O_NONBLOCK);
	*events = (struct events){ ends[0], ends[1], size };
	return 0;
}

void events_close(struct events *events)
{
	close(events->writer);
}

void events_put(const struct events *events, const void *event)
{
	if (write(events->writer, event, events->size) < 0 && errno == EAGAIN)
		complain("thousands of events are unread");
}

uint32_t events_withdraw(const struct events *events, uint64_t user_handle)
{
	static char unread[MIB];
	/* Unlike read(), this does not wait even if the program has left the pipe blocking. */
	const ssize_t length = vmsplice(events->reader, &(struct iovec){ unread, sizeof(unread) },
					1, SPLICE_F_NONBLOCK);
	uint32_t count = 0;

	for (const char *event = unread; event - unread < length; event += events->size) {
		if (memcmp(event, &user_handle, sizeof(user_handle)) == 0)
			count++;
		else
			events_put(events, event);
	}
	return count;
}
