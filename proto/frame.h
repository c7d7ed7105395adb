/* SPDX-License-Identifier: MIT */
/* One protobuf message, and the descriptors that go with it, to a SOCK_SEQPACKET packet. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stddef.h>

#include "proto/arena.h"

/* The version that goes into a Hello, in every protocol. */
#define PROTOCOL_VERSION 1

/* The highest that a Refusal may carry. */
#define MAX_ERRNO 4095

#define FRAME_MAX_BYTES 65536
#define FRAME_MAX_FDS 8

/* A received message. It starts as zeroes: `_cleanup_(frame_clear) struct frame frame = {};` */
struct frame {
	void *message;
	/* Close-on-exec. Keep one with take_fd(). */
	int fds[FRAME_MAX_FDS];
	size_t n_fds;
	struct arena arena;
};

/*
 * Sends `message`, a protobuf-c message, and never raises SIGPIPE. `flags` are sendmsg()'s.
 * Returns 0, -EMSGSIZE, or sendmsg()'s error.
 */
int frame_send(int socket, const void *message, const int *fds, size_t n_fds, int flags);

/*
 * Receives a message of the given type into an empty frame. `flags` are recvmsg()'s. Returns 0, or
 *   -ECONNRESET  the peer has gone, and all that it sent has been read
 *   -EMSGSIZE    more than FRAME_MAX_BYTES
 *   -EBADMSG     it does not parse, or would take too much memory to
 *   -EMFILE      descriptors were lost: there were too many, or this process has no room.
 *                The frame has the message all the same, if that parses.
 * or recvmsg()'s error. Clear the frame in either case.
 */
int frame_receive(int socket, const ProtobufCMessageDescriptor *type, struct frame *frame,
		  int flags);

/*
 * As frame_receive() with MSG_DONTWAIT, but a frame that has descriptors is left unread, and gives
 * -EPERM. To close one could wait for ever, as for a file whose FUSE server never answers.
 */
int frame_receive_plain(int socket, const ProtobufCMessageDescriptor *type, struct frame *frame);

/* The same, but the frame stays in the socket. */
int frame_peek_plain(int socket, const ProtobufCMessageDescriptor *type, struct frame *frame);

/* Hands a frame on, and leaves an empty one. */
static inline struct frame frame_take(struct frame *frame)
{
	const struct frame taken = *frame;

	*frame = (struct frame){};
	return taken;
}

/* Frees the message, and closes the descriptors that were not taken. */
void frame_clear(struct frame *frame);

/* What an error of frame_receive() means, as a clause. */
const char *frame_strerror(int error);
