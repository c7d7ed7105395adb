/* SPDX-License-Identifier: MIT */
#include <pthread.h>
#include <rdma/rsocket.h>

#include "tests/rdmacm/rig.h"

/* More than the buffers of an rsocket take, so that the sender must wait. */
#define STREAM_BYTES (1 << 20)

static void skip_if_sanitized(void)
{
	if (SANITIZED)
		tap_skip(
			"rsockets register the heap, which a sanitizer puts where the worker's is");
}

TEST_CASE("rsockets", .set_up = skip_if_sanitized);

static char sent[STREAM_BYTES], received[STREAM_BYTES];

/* Returns its port. */
static __be16 bind_to_any_port(int fd, enum family family)
{
	union address address = address_of(family, 0);
	socklen_t size = sizeof(address);

	ck_assert_msg(fd >= 0, "there is no rsocket: %s", strerror(errno));
	expect_ok(rbind(fd, &address.any, size));
	expect_ok(rgetsockname(fd, &address.any, &size));
	return address.in.sin_port;
}

static void *send_stream(void *destination)
{
	const union address *address = destination;
	const int fd = rsocket(address->any.sa_family, SOCK_STREAM, 0);
	char byte;

	return rconnect(fd, &address->any, sizeof(*address)) == 0 &&
			       rsend(fd, sent, sizeof(sent), 0) == sizeof(sent) &&
			       rrecv(fd, &byte, 1, 0) == 1 && rclose(fd) == 0
		       ? destination
		       : NULL;
}

TEST_LOOP(a_stream_arrives_whole_and_ends, 0, FAMILIES)
{
	const int listener = rsocket(_i == IPV4 ? AF_INET : AF_INET6, SOCK_STREAM, 0);
	union address address = address_of(_i, bind_to_any_port(listener, _i));
	struct pollfd wanted = { .fd = listener, .events = POLLIN };
	pthread_t thread;
	void *result;
	int fd;

	for (size_t i = 0; i < sizeof(sent); i++)
		sent[i] = (char)(i % 251);
	expect_ok(rlisten(listener, 1));
	expect_ok(pthread_create(&thread, NULL, send_stream, &address));
	ck_assert_int_eq(rpoll(&wanted, 1, -1), 1);
	fd = raccept(listener, NULL, NULL);
	ck_assert_int_eq(rrecv(fd, received, sizeof(received), MSG_WAITALL), sizeof(received));
	ck_assert(memcmp(sent, received, sizeof(sent)) == 0);

	ck_assert_int_eq(rsend(fd, "", 1, 0), 1);
	ck_assert_int_eq(rrecv(fd, received, 1, 0), 0);
	expect_ok(rclose(fd));
	expect_ok(pthread_join(thread, &result));
	ck_assert_ptr_nonnull(result);
	expect_ok(rclose(listener));
}
