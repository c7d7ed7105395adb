/* SPDX-License-Identifier: MIT */
/* poll() and its kin, for the descriptors of librdmacm's node. */
#include <poll.h>
#include <signal.h>

#include "dropin/cm/node.h"
#include "dropin/libc/wrap.h"

#if VBI_SHARES

/*
 * When its session ends, an event channel has events to give, but its pipe only hangs up. The
 * kernel's node never does that, so a program may test nothing but POLLIN, and would spin for ever.
 */
static int show_farewells(struct pollfd *fds, nfds_t count, int ready)
{
	int left = ready;

	for (nfds_t i = 0; left > 0 && i < count; i++) {
		left -= fds[i].revents != 0;
		if (unlikely(fds[i].revents == POLLHUP) && node_has_descriptor(fds[i].fd))
			fds[i].revents = (short)(fds[i].events & (POLLIN | POLLRDNORM) ?: POLLHUP);
	}
	return ready;
}

WRAPPER(int, poll, (struct pollfd * fds, nfds_t count, int timeout))
{
	return show_farewells(fds, count, NEXT(poll)(fds, count, timeout));
}

WRAPPER(int, __poll_chk, (struct pollfd * fds, nfds_t count, int timeout, size_t size))
{
	return show_farewells(fds, count, NEXT(__poll_chk)(fds, count, timeout, size));
}

WRAPPER(int, ppoll,
	(struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask))
{
	return show_farewells(fds, count, NEXT(ppoll)(fds, count, timeout, mask));
}

WRAPPER(int, __ppoll_chk,
	(struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask,
	 size_t size))
{
	return show_farewells(fds, count, NEXT(__ppoll_chk)(fds, count, timeout, mask, size));
}

#endif
