/* SPDX-License-Identifier: MIT */
/* A descriptor that is slow to close. For Check tests. */
#pragma once

#include <check.h>
#include <netinet/in.h>
#include <sys/socket.h>

/* A socket whose last close waits ten minutes for `*listener`, which never reads. */
static inline int linger_open(int *listener)
{
	static const char bytes[65536];
	static const struct linger linger = { .l_onoff = 1, .l_linger = 600 };
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);

	*listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	ck_assert_int_eq(bind(*listener, (struct sockaddr *)&address, size), 0);
	ck_assert_int_eq(listen(*listener, 1), 0);
	ck_assert_int_eq(getsockname(*listener, (struct sockaddr *)&address, &size), 0);
	ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, size), 0);
	while (send(fd, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)), 0);
	return fd;
}
