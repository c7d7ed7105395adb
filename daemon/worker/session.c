/* SPDX-License-Identifier: MIT */
#include "daemon/worker/session.h"

#include <event2/event.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/worker/call.h"
#include "daemon/worker/farewell.h"
#include "daemon/worker/link.h"

#define HELLO_TIMEOUT_SECONDS 10

static void on_client(evutil_socket_t client, _unused_ short what, void *argument)
{
	_cleanup_(frame_clear) struct frame frame = {};
	_cleanup_(call_clear) struct call call = { .frame = &frame, .reply = VB__REPLY__INIT };
	struct session *session = argument;
	int r;

	r = frame_receive(client, &vb__request__descriptor, &frame, MSG_DONTWAIT);
	if (r == -EAGAIN)
		return;
	if (r == -ECONNRESET)
		farewell_quietly();
	if (r < 0)
		violation("%s", frame_strerror(r));

	call.request = frame.message;
	call_dispatch(session, &call);
	if (session->greeted)
		event_del(session->hello_timer);

	r = frame_send(client, &call.reply, call.fds, call.n_fds, MSG_DONTWAIT);
	if (r == -EPIPE || r == -ECONNRESET)
		farewell_quietly();
	if (r == -EAGAIN)
		violation("it does not read its replies");
	if (r < 0)
		give_up("cannot send a reply: %s", frame_strerror(r));
}

static void on_link(_unused_ evutil_socket_t fd, _unused_ short what, _unused_ void *argument)
{
	link_on_readable();
}

static void on_hello_timeout(_unused_ evutil_socket_t fd, _unused_ short what,
			     _unused_ void *argument)
{
	violation("it did not say hello within %d seconds", HELLO_TIMEOUT_SECONDS);
}

static struct event *watch(struct session *session, int fd, event_callback_fn callback,
			   const struct timeval *timeout)
{
	struct event *event = event_new(session->events, fd, fd < 0 ? 0 : EV_READ | EV_PERSIST,
					callback, session);

	if (!event || event_add(event, timeout) < 0)
		give_up("cannot set up the event loop: %m");
	return event;
}

void session_run(struct session *session)
{
	session->events = event_base_new();
	if (!session->events)
		give_up("cannot make an event loop: %m");

	watch(session, session->client, on_client, NULL);
	watch(session, LINK_FD, on_link, NULL);
	session->hello_timer = watch(session, -1, on_hello_timeout,
				     &(struct timeval){ .tv_sec = HELLO_TIMEOUT_SECONDS });

	event_base_dispatch(session->events);
	give_up("the event loop failed: %m");
}
