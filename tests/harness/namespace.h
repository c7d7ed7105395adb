/* SPDX-License-Identifier: MIT */
/* Moves the running test to a network namespace of its own, as a container would have. */
#pragma once

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "tests/harness/tap.h"

/* Its address there. */
#define OWN_HOST "10.88.0.5"

static inline void give_namespace(const char *host)
{
	_cleanup_(closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address = { AF_INET };
	struct ifreq request = { .ifr_name = "lo:1" };

	ck_assert_int_eq(inet_pton(AF_INET, host, &address.sin_addr), 1);
	memcpy(&request.ifr_addr, &address, sizeof(address));
	ck_assert_msg(ioctl(fd, SIOCSIFADDR, &request) == 0, "%m");
}

/* A daemon that is to stay outside must have started. */
static inline void enter_namespace(void)
{
	if (unshare(CLONE_NEWNET) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0)
		tap_skip("this process cannot make a network namespace: %s", strerror(errno));
	give_namespace(OWN_HOST);
}
