/* SPDX-License-Identifier: MIT */
/*
 * A client that speaks the protocol itself, and so can send what libverbsd never would. It is for
 * Check tests, which fail if it cannot do as asked. raw_objects.h adds objects and rings.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/client.pb-c.h"
#include "proto/frame.h"

/* A guard against hanging. */
#define RAW_PATIENCE_MS 60000
/* The most that the kernel passes in one message. */
#define RAW_MAX_FDS 253

/* RAW_MESSAGE(AllocPd, alloc_pd, .context = 1) is the address of a temporary message. */
#define RAW_MESSAGE(Type, name, ...) \
	(&(Vb__##Type){ .base = PROTOBUF_C_MESSAGE_INIT(&vb__##name##__descriptor), __VA_ARGS__ })
/* An optional field of one. */
#define RAW_SET(field, value) .has_##field = 1, .field = (value)

enum raw_outcome {
	RAW_DONE,
	RAW_REFUSED,
	RAW_ENDED,
};

/* All but the socket describe the last answer. */
struct raw {
	int socket;
	struct frame frame;
	const Vb__Reply *reply; /* NULL after a hang-up with no farewell. */
	const char *reason; /* Empty if it gave none. */
	int error;
};

/* The first only connects. The second also says hello. */
struct raw raw_connect(const char *socket);
struct raw raw_open(const char *socket);
/* Harmless on one that is closed. */
void raw_close(struct raw *raw);

/* The fields of Request, but for the last, which is its id. */
#define REQUEST_KINDS (vb__request__descriptor.n_fields - 1)

/* A request around one of the messages that it can hold. */
Vb__Request raw_request(void *body);

/* These do not mind that the worker has hung up. Unlike frame_send(), they know no limits. */
void raw_send_bytes(struct raw *raw, const void *bytes, size_t size, const int *fds, size_t n_fds);
void raw_send(struct raw *raw, const Vb__Request *request, const int *fds, size_t n_fds);

/* Waits for the next answer. After a farewell, it also waits for the hang-up. */
enum raw_outcome raw_receive(struct raw *raw);

/*
 * Sends a request with `fd`, unless that is -1, and receives. The second must succeed. They add the
 * doorbell and the pipe that the request takes, and leave our ends of those in `frame`.
 */
enum raw_outcome raw_try(struct raw *raw, void *body, int fd);
const Vb__Reply *raw_call(struct raw *raw, void *body, int fd);

/* Only sends, closes our ends, and leaves the answer to raw_receive(). */
void raw_ask(struct raw *raw, void *body, int fd);

/* How many descriptors those add. */
size_t raw_added_fds(void *body);

/* Waits until `fd` reports one of `events` or a hang-up, and returns what it reported. */
int raw_await(int fd, short events);
