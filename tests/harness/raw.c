/* SPDX-License-Identifier: MIT */
/* The raw client's side of the socket. */
#include "tests/harness/raw.h"

#include <check.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"

struct raw raw_connect(const char *path)
{
	struct raw raw = { socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), .reason = "" };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	ck_assert_uint_lt(strlen(path), sizeof(address.sun_path));
	memcpy(address.sun_path, path, strlen(path));
	if (connect(raw.socket, (struct sockaddr *)&address, sizeof(address)) < 0)
		ck_abort_msg("cannot connect to %s: %s", path, strerror(errno));
	return raw;
}

struct raw raw_open(const char *path)
{
	struct raw raw = raw_connect(path);

	raw_call(&raw, RAW_MESSAGE(Hello, hello, .version = PROTOCOL_VERSION), -1);
	return raw;
}

static void forget_answer(struct raw *raw)
{
	frame_clear(&raw->frame);
	*raw = (struct raw){ raw->socket, .reason = "" };
}

void raw_close(struct raw *raw)
{
	forget_answer(raw);
	closep(&raw->socket);
}

Vb__Request raw_request(void *body)
{
	const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)body)->descriptor;
	Vb__Request request = VB__REQUEST__INIT;

	for (unsigned int i = 0; i < vb__request__descriptor.n_fields; i++)
		if (vb__request__descriptor.fields[i].descriptor == type)
			request.body_case = vb__request__descriptor.fields[i].id;
	ck_assert_msg(request.body_case, "%s is no request", type->name);
	/* The bodies share one pointer. */
	request.hello = body;
	return request;
}

void raw_send_bytes(struct raw *raw, const void *bytes, size_t size, const int *fds, size_t n_fds)
{
	struct iovec iov = { (void *)bytes, size };
	struct msghdr header = { .msg_iov = &iov, .msg_iovlen = 1 };
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(RAW_MAX_FDS * sizeof(int))];
	} control = {};

	ck_assert_uint_le(n_fds, RAW_MAX_FDS);
	if (n_fds > 0) {
		header.msg_control = &control;
		header.msg_controllen = CMSG_SPACE(n_fds * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(n_fds * sizeof(int));
		memcpy(CMSG_DATA(&control.header), fds, n_fds * sizeof(int));
	}
	if (sendmsg(raw->socket, &header, MSG_NOSIGNAL) < 0 && errno != EPIPE &&
	    errno != ECONNRESET)
		ck_abort_msg("cannot send %zu bytes: %s", size, strerror(errno));
}

void raw_send(struct raw *raw, const Vb__Request *request, const int *fds, size_t n_fds)
{
	_cleanup_(freep) uint8_t *bytes = malloc(vb__request__get_packed_size(request) + 1);

	ck_assert_ptr_nonnull(bytes);
	raw_send_bytes(raw, bytes, vb__request__pack(request, bytes), fds, n_fds);
}

int raw_await(int fd, short events)
{
	struct pollfd watch = { fd, events };

	if (TEMP_FAILURE_RETRY(poll(&watch, 1, RAW_PATIENCE_MS)) <= 0)
		ck_abort_msg("nothing came in %d ms", RAW_PATIENCE_MS);
	return watch.revents;
}

static bool lends_buffer(const Vb__Reply *reply)
{
	return reply->body_case == VB__REPLY__BODY_KEPT &&
	       reply->kept->kind == VB__KIND__KIND_BUFFER;
}

enum raw_outcome raw_receive(struct raw *raw)
{
	int r;

	forget_answer(raw);
	raw_await(raw->socket, POLLIN);
	r = frame_receive(raw->socket, &vb__reply__descriptor, &raw->frame, 0);
	if (r == -ECONNRESET)
		return RAW_ENDED;
	ck_assert_msg(r == 0, "a bad reply: %s", frame_strerror(r));

	raw->reply = raw->frame.message;
	ck_assert_msg(raw->frame.n_fds == (size_t)lends_buffer(raw->reply),
		      "a reply carries %zu descriptors", raw->frame.n_fds);
	if (!raw->reply->refusal) {
		ck_assert_msg(!raw->reply->farewell, "a farewell gave no reason");
		return RAW_DONE;
	}

	raw->reason = raw->reply->refusal->reason;
	raw->error = (int)raw->reply->refusal->error;
	ck_assert_msg(raw->error > 0 && *raw->reason, "a refusal lacks its errno or its reason");
	if (!raw->reply->farewell)
		return RAW_REFUSED;
	ck_assert(raw_await(raw->socket, 0) & POLLHUP);
	return RAW_ENDED;
}

static bool takes_doorbell(const Vb__Request *request)
{
	return request->body_case == VB__REQUEST__BODY_OPEN_DEVICE ||
	       request->body_case == VB__REQUEST__BODY_ALLOC_TD ||
	       request->body_case == VB__REQUEST__BODY_RENEW_CONTEXT ||
	       request->body_case == VB__REQUEST__BODY_RENEW_TD;
}

static bool takes_reading_end(const Vb__Request *request)
{
	return request->body_case == VB__REQUEST__BODY_CREATE_CM_CHANNEL;
}

static bool takes_pipe(const Vb__Request *request)
{
	return takes_reading_end(request) || request->body_case == VB__REQUEST__BODY_OPEN_DEVICE ||
	       request->body_case == VB__REQUEST__BODY_RENEW_CONTEXT ||
	       request->body_case == VB__REQUEST__BODY_CREATE_CHANNEL;
}

size_t raw_added_fds(void *body)
{
	const Vb__Request request = raw_request(body);

	return (size_t)takes_doorbell(&request) + takes_pipe(&request) +
	       takes_reading_end(&request);
}

/* Returns how many ends it has left in `ours`. */
static size_t send_with_ends(struct raw *raw, void *body, int fd, int ours[2])
{
	const Vb__Request request = raw_request(body);
	int fds[3] = { fd }, ends[2] = { -1, -1 };
	size_t n_fds = fd >= 0, n_ours = 0;

	if (takes_doorbell(&request))
		fds[n_fds++] = ours[n_ours++] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (takes_pipe(&request)) {
		ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
		ours[n_ours++] = ends[0];
		if (takes_reading_end(&request))
			fds[n_fds++] = ends[0];
		fds[n_fds++] = ends[1];
	}
	raw_send(raw, &request, fds, n_fds);
	closep(&ends[1]);
	return n_ours;
}

void raw_ask(struct raw *raw, void *body, int fd)
{
	int ours[2];

	for (size_t n_ours = send_with_ends(raw, body, fd, ours); n_ours > 0;)
		close(ours[--n_ours]);
}

enum raw_outcome raw_try(struct raw *raw, void *body, int fd)
{
	int ours[2];
	const size_t n_ours = send_with_ends(raw, body, fd, ours);
	const enum raw_outcome outcome = raw_receive(raw);

	memcpy(raw->frame.fds + raw->frame.n_fds, ours, n_ours * sizeof(*ours));
	raw->frame.n_fds += n_ours;
	return outcome;
}

const Vb__Reply *raw_call(struct raw *raw, void *body, int fd)
{
	const enum raw_outcome outcome = raw_try(raw, body, fd);

	ck_assert_msg(outcome == RAW_DONE, "%s %s: %s",
		      ((ProtobufCMessage *)body)->descriptor->short_name,
		      outcome == RAW_ENDED ? "ended the session" : "was refused", raw->reason);
	return raw->reply;
}
