/* SPDX-License-Identifier: MIT */
/* Bytes of a message, wherever they lie. */
#include "daemon/device/soft/payload.h"

#include <sys/socket.h>

typedef uint64_t __attribute__((may_alias)) word_t;

/*
 * memcpy() stores in any order. These stores are volatile, so the compiler keeps their order, and
 * aligned, so each is seen whole.
 */
static void copy_in_order(volatile uint8_t *to, const uint8_t *from, size_t length)
{
	for (; length > 0 && (uintptr_t)to % sizeof(word_t) != 0; length--)
		*to++ = *from++;

#pragma GCC unroll 4
	for (; length >= sizeof(word_t); length -= sizeof(word_t)) {
		word_t word;

		memcpy(&word, from, sizeof(word));
		*(volatile word_t *)to = word;
		to += sizeof(word);
		from += sizeof(word);
	}

	for (; length > 0; length--)
		*to++ = *from++;
}

void soft_payload_copy(const struct soft_payload *to, const struct soft_payload *from)
{
	size_t i = 0, written = 0;

	for (const struct iovec *span = from->spans; span < from->spans + from->count; span++) {
		for (size_t read = 0; read < span->iov_len && i < to->count;) {
			const size_t length =
				MIN(span->iov_len - read, to->spans[i].iov_len - written);

			copy_in_order((uint8_t *)to->spans[i].iov_base + written,
				      (const uint8_t *)span->iov_base + read, length);
			read += length;
			written += length;
			if (written == to->spans[i].iov_len) {
				written = 0;
				i++;
			}
		}
	}
}

int soft_payload_send(int socket, const void *header, size_t header_size,
		      const struct soft_payload *payload)
{
	struct iovec spans[1 + SOFT_MAX_SGE];
	const struct msghdr message = { .msg_iov = spans, .msg_iovlen = 1 + payload->count };

	spans[0] = (struct iovec){ (void *)header, header_size };
	memcpy(spans + 1, payload->spans, payload->count * sizeof(spans[0]));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int soft_payload_receive(int socket, void *header, size_t header_size, struct iovec *data)
{
	struct iovec spans[] = { { header, header_size }, *data };
	struct msghdr message = { .msg_iov = spans, .msg_iovlen = ARRAY_SIZE(spans) };
	const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT);

	/* A peer that left a packet unread is reported once, before its own last packets. */
	if (size < 0)
		return errno == ECONNRESET ? -EAGAIN : -errno;
	if ((size_t)size < header_size || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
		return size == 0 ? -EPIPE : -EBADMSG;

	data->iov_len = (size_t)size - header_size;
	return 0;
}
