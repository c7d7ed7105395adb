/* SPDX-License-Identifier: MIT */
/*
 * A stand-in for verbsd-worker. It hands its Start, its link and its pages to its client, so that a
 * test can say anything in them. It exits with the first byte that the client sends, or with 0 when
 * the client or the link hangs up.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "proto/frame.h"
#include "proto/link.h"

int main(void)
{
	_cleanup_(frame_clear) struct frame frame = {};
	struct pollfd fds[] = { { LINK_FD, POLLRDHUP }, { -1, POLLIN } };
	unsigned char status = 0;

	if (frame_receive(LINK_FD, &vb__link__to_worker__descriptor, &frame, 0) < 0)
		return EXIT_FAILURE;
	fds[1].fd = frame.fds[0];
	frame.fds[0] = LINK_FD;
	if (frame_send(fds[1].fd, frame.message, frame.fds, frame.n_fds, MSG_DONTWAIT) < 0)
		return EXIT_SUCCESS;

	poll(fds, 2, -1);
	return recv(fds[1].fd, &status, 1, MSG_DONTWAIT) == 1 ? status : EXIT_SUCCESS;
}
