/* SPDX-License-Identifier: MIT */
/* GIDs written as IP addresses, for tests that use Check. */
#pragma once

#include <arpa/inet.h>
#include <check.h>
#include <infiniband/verbs.h>

static inline union ibv_gid gid_from_text(const char *text)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	ck_assert_msg(inet_pton(AF_INET, text, &gid.raw[12]) == 1 ||
			      inet_pton(AF_INET6, text, gid.raw) == 1,
		      "%s is no address", text);
	return gid;
}
