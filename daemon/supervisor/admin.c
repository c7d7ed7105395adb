/* SPDX-License-Identifier: MIT */
/* Connections to the admin socket. Nothing here waits for a peer. */
#include "daemon/supervisor/admin.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

#include "daemon/supervisor/listing.h"
#include "proto/frame.h"

#define MAX_ADMINS 64

static const struct timeval hello_timeout = { .tv_sec = 10 };

struct admin {
	struct list link;
	struct supervisor *supervisor;
	int connection;
	struct event *readable;
	bool said_hello;
};

static int send_refusal(int connection, int error, const char *reason, bool is_farewell)
{
	Vb__Admin__Reply reply = VB__ADMIN__REPLY__INIT;
	Vb__Refusal refusal = VB__REFUSAL__INIT;

	reply.has_farewell = reply.farewell = is_farewell;
	reply.refusal = &refusal;
	refusal.error = (uint32_t)error;
	refusal.reason = (char *)reason;
	return frame_send(connection, &reply, NULL, 0, MSG_DONTWAIT);
}

static void send_farewell(int connection, int error, const char *reason)
{
	send_refusal(connection, error, reason, true);
}

static void admin_free(struct admin *admin)
{
	admin->supervisor->n_admins--;
	list_remove(&admin->link);
	event_free(admin->readable);
	close(admin->connection);
	free(admin);
}

static int violation(const struct admin *admin, const char *what)
{
	struct reason reason;

	explain(&reason, EPROTO, "%s; see admin.proto", what);
	send_farewell(admin->connection, EPROTO, reason.text);
	return -EPROTO;
}

static int greet(struct admin *admin, const Vb__Admin__Request *request)
{
	Vb__Admin__Reply reply = VB__ADMIN__REPLY__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	if (request->body_case != VB__ADMIN__REQUEST__BODY_HELLO || request->hello->version < 1)
		return violation(admin, "the first request must be a Hello of version 1 or later");
	admin->said_hello = true;
	event_remove_timer(admin->readable);

	hello.version = MIN(request->hello->version, PROTOCOL_VERSION);
	reply.body_case = VB__ADMIN__REPLY__BODY_HELLO;
	reply.hello = &hello;
	return frame_send(admin->connection, &reply, NULL, 0, MSG_DONTWAIT);
}

static int answer(const struct admin *admin, const Vb__Admin__Request *request)
{
	switch (request->body_case) {
	case VB__ADMIN__REQUEST__BODY_HELLO:
		return violation(admin, "a Hello came twice");
	case VB__ADMIN__REQUEST__BODY_LIST_SESSIONS:
		return listing_send_sessions(admin->supervisor, request->list_sessions->cursor,
					     admin->connection);
	case VB__ADMIN__REQUEST__BODY_LIST_TENANTS:
		return listing_send_tenants(admin->supervisor, request->list_tenants->cursor,
					    admin->connection);
	default:
		return send_refusal(admin->connection, EOPNOTSUPP,
				    "verbsd " PACKAGE_VERSION
				    " does not know this request; upgrade and restart it",
				    false);
	}
}

/* Any error ends the connection, a reply that finds the socket full among them. */
static int serve(struct admin *admin)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const int r = frame_receive(admin->connection, &vb__admin__request__descriptor, &frame,
				    MSG_DONTWAIT);

	if (r == -EAGAIN)
		return 0;
	if (r == -ECONNRESET)
		return r;
	if (r < 0)
		return violation(admin, frame_strerror(r));
	if (frame.n_fds > 0)
		return violation(admin, "a request came with a descriptor");
	return admin->said_hello ? answer(admin, frame.message) : greet(admin, frame.message);
}

static void on_event(_unused_ int fd, short what, void *admin)
{
	const int r =
		what & EV_READ ? serve(admin) : violation(admin, "no Hello came within 10 seconds");

	if (r < 0)
		admin_free(admin);
}

static int admin_new(struct supervisor *supervisor, int connection)
{
	struct admin *admin = malloc(sizeof(*admin));
	struct event *readable =
		event_new(supervisor->events, connection, EV_READ | EV_PERSIST, on_event, admin);

	if (!admin || !readable || event_add(readable, &hello_timeout) < 0) {
		if (readable)
			event_free(readable);
		free(admin);
		return -ENOMEM;
	}
	*admin = (struct admin){
		.supervisor = supervisor,
		.connection = connection,
		.readable = readable,
	};
	list_append(&supervisor->admins, &admin->link);
	supervisor->n_admins++;
	return 0;
}

static int admit(void *data, int connection, const struct identity *peer, struct reason *reason)
{
	struct supervisor *supervisor = data;

	/* The socket's mode says the same, but a mode is easily changed. */
	if (peer->uid != 0 && peer->uid != geteuid())
		return explain(
			reason, EACCES,
			"the admin socket is for root and the daemon's own user (uid %u), not uid %u; use sudo",
			geteuid(), peer->uid);
	if (supervisor->n_admins == MAX_ADMINS)
		return explain(reason, EBUSY,
			       "verbsd serves at most %d admin connections at once; close one",
			       MAX_ADMINS);
	return admin_new(supervisor, connection) < 0 ? explain_no_memory(reason) : 0;
}

const struct service admin_service = { "admin", 0600, admit, send_farewell };

void admin_dismiss_all(struct supervisor *supervisor)
{
	struct admin *admin;

	list_for_each(admin, &supervisor->admins, link) {
		send_farewell(admin->connection, ECONNRESET,
			      "verbsd is stopping; connect again when it is back");
		admin_free(admin);
	}
}
