/* SPDX-License-Identifier: MIT */
/*
 * A cache whose readers do not notice when its server is killed. As the daemon's operator:
 *
 *     cc cache-server.c $(pkg-config --cflags --libs verbsd) -o cache-server
 *     cc cache-reader.c $(pkg-config --cflags --libs verbsd) -o cache-reader
 *     verbsctl provision apply cache.json
 *     export VERBSD_SOCKET=/run/verbsd/provisions/cache/socket
 *     ./cache-server /tmp/cache &
 *     ./cache-reader /tmp/cache alice &
 *     kill -9 %1; wait %1; ./cache-server /tmp/cache &
 *
 * The two meet at that Unix socket once. After that, the reader uses only RDMA reads.
 */
#ifndef CACHE_H
#define CACHE_H

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "example.h"

#define KEYS 255

struct value {
	char text[4096];
};

struct cache {
	struct value values[KEYS];
	/* Set last, so that a server that is killed while it fills the cache starts over. */
	_Atomic int is_full;
};

struct question {
	char reader[32];
	struct vb_endpoint endpoint;
};

struct answer {
	struct vb_endpoint endpoint;
	uint64_t address;
	uint32_t rkey;
};

static inline void compute(struct value *value, int key)
{
	memset(value->text, 'a' + key % 26, sizeof(value->text));
	(void)snprintf(value->text, sizeof(value->text), "the value of key %d", key);
}

static inline struct sockaddr_un meeting_point(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
	    (int)sizeof(address.sun_path))
		errx(EXIT_FAILURE, "%s is too long for a socket", path);
	return address;
}

#endif
