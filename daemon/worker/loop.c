/* SPDX-License-Identifier: MIT */
#include "daemon/worker/loop.h"

#include <event2/event.h>
#include <sys/socket.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "daemon/worker/cm/intake.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/fd_reserve.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/poller.h"
#include "daemon/worker/held/detach.h"
#include "daemon/worker/held/document.h"
#include "daemon/worker/held/held.h"
#include "daemon/worker/orders.h"
#include "daemon/worker/requests.h"

#define HELLO_TIMEOUT_SECONDS 10

/* Refusals that came at once would let a flood run at full speed. */
#define REFUSAL_DELAY_NS (10 * NSEC_PER_MSEC)

/* The link comes first, so a request that follows a reload meets the new policy. */
enum priority {
	PRIORITY_LINK,
	PRIORITY_DEFAULT,
	PRIORITIES,
};

static struct {
	struct event *client_readable, *hello_timer, *turn_timer;
	/* The request in hand, which may be waiting for its turn or for its refusal. */
	struct frame request;
	bool request_is_over_rate;
} loop;

static void greet(struct session *session, int client);

static void attach(struct session *session, struct frame *frame)
{
	int r;

	if (frame->n_fds != 1) {
		link_log(
			LOG_ERR,
			"the worker has no descriptors left, and turned a client away; raise LimitNOFILE");
		link_send_detached();
		return;
	}
	r = held_renew_objects(session);
	/* What was kept is for this client, until on_finish_attach(). */
	fd_reserve_set(0);
	greet(session, take_fd(&frame->fds[0]));
	if (r < 0)
		give_up_on_client(
			"the objects of a device that has returned cannot be made again: %s",
			last_refusal.reason);
}

static void obey_supervisor(struct session *session)
{
	struct frame frame = {};
	const Vb__Link__ToWorker *order = link_next_order(&frame);

	if (!order)
		return;
	if (order->body_case != VB__LINK__TO_WORKER__BODY_ATTACH)
		order_obey(session, &frame);
	else if (session->client < 0)
		attach(session, &frame);
	pollers_resume(session);
	frame_clear(&frame);
	fd_reserve_refill();
}

static void catch_up(struct session *session)
{
	while (link_has_put_off_orders())
		obey_supervisor(session);
}

/* The client has gone, or has been told to. */
static void part(struct session *session)
{
	if (!session->held) {
		cm_intake_hang_up(session);
		end_quietly();
	}

	event_free(TAKE_PTR(loop.client_readable));
	event_del(loop.hello_timer);
	event_del(loop.turn_timer);
	frame_clear(&loop.request);
	session->greeted = false;
	held_detach(session);
}

/* Returns whether the client is still there. */
static bool reply(struct session *session, const struct call *call)
{
	const int r = frame_send(session->client, &call->reply, call->lent, call->lent ? 1 : 0,
				 MSG_DONTWAIT);

	if (r == -EAGAIN)
		(void)violation("it does not read its replies");
	else if (r < 0 && r != -EPIPE && r != -ECONNRESET)
		give_up_on_client("cannot send a reply: %s", frame_strerror(r));
	return r == 0;
}

static bool answer(struct session *session)
{
	_cleanup_(frame_clear) struct frame frame = frame_take(&loop.request);
	_cleanup_(call_clear) struct call call = { frame.message, &frame, VB__REPLY__INIT };

	if (client_is_sent_away())
		return false;
	if (session->held)
		held_update_transfer(session);

	if (loop.request_is_over_rate)
		call_refuse(&call, request_rate_refuse(session));
	else
		request_dispatch(session, &call);
	if (session->greeted)
		event_del(loop.hello_timer);
	return !client_is_sent_away() && reply(session, &call);
}

static void answer_request(struct session *session)
{
	if (!answer(session))
		part(session);
	catch_up(session);
}

static void arm(struct event *event, const struct timeval *timeout)
{
	if (!event || event_add(event, timeout) < 0)
		give_up("cannot add to the event loop: %m");
}

static void on_turn(_unused_ evutil_socket_t fd, _unused_ short what, void *argument)
{
	struct session *session = argument;

	arm(loop.client_readable, NULL);
	answer_request(session);
}

static void wait_for_turn(uint64_t nanoseconds)
{
	const struct timeval delay = timeval_from_usec(nanoseconds / NSEC_PER_USEC);

	event_del(loop.client_readable);
	arm(loop.turn_timer, &delay);
}

/* With SO_LINGER, closing one would wait for as long as its sender chose. */
static bool disarm_sockets(const struct frame *frame)
{
	bool found = false;

	for (size_t i = 0; i < frame->n_fds; i++)
		found |= setsockopt(frame->fds[i], SOL_SOCKET, SO_LINGER, &(struct linger){},
				    sizeof(struct linger)) == 0;
	return found;
}

/* Tells the client why its request could not be read. Returns whether the session goes on. */
static bool excuse_unread(struct session *session, int error)
{
	_cleanup_(call_clear) struct call call = { .reply = VB__REPLY__INIT };

	/* The kernel stopped short of a frame's limit, so the want is ours. */
	if (error == -EMFILE && loop.request.n_fds < FRAME_MAX_FDS) {
		frame_clear(&loop.request);
		call_refuse(
			&call,
			refuse(EMFILE,
			       "the session's worker has no descriptors left; destroy some CQs or channels, or have the operator raise the daemon's LimitNOFILE"));
		return reply(session, &call);
	}
	if (error == -ENOMEM)
		give_up_on_client(
			"it has no memory to read a request; have the operator raise the daemon's limits on memory");
	else if (error != -ECONNRESET && error != -EPROTO)
		(void)violation("%s", frame_strerror(error));
	return false;
}

static void on_client(evutil_socket_t client, _unused_ short what, void *argument)
{
	struct session *session = argument;
	int r = frame_receive(client, &vb__request__descriptor, &loop.request, MSG_DONTWAIT);
	int64_t wait;

	if (r == -EAGAIN)
		return;
	if (disarm_sockets(&loop.request))
		r = violation("it sent a socket, which no request takes");
	if (r < 0) {
		if (!excuse_unread(session, r))
			part(session);
		catch_up(session);
		return;
	}

	wait = request_rate_book(session, loop.request.message);
	loop.request_is_over_rate = wait < 0;
	if (wait == 0)
		answer_request(session);
	else
		wait_for_turn(wait < 0 ? REFUSAL_DELAY_NS : (uint64_t)wait);
}

static void on_link(_unused_ evutil_socket_t fd, _unused_ short what, void *session)
{
	obey_supervisor(session);
	catch_up(session);
}

static void on_hello_timeout(_unused_ evutil_socket_t fd, _unused_ short what,
			     _unused_ void *argument)
{
	(void)violation("it did not say hello within %d seconds", HELLO_TIMEOUT_SECONDS);
}

static void greet(struct session *session, int client)
{
	session->client = client;
	end_set_client(client, session->held != NULL);
	loop.client_readable =
		event_new(session->events, client, EV_READ | EV_PERSIST, on_client, session);
	arm(loop.client_readable, NULL);
	arm(loop.hello_timer, &(struct timeval){ .tv_sec = HELLO_TIMEOUT_SECONDS });
}

void loop_run(struct session *session)
{
	struct event_base *events = session->events = event_base_new();
	struct event *link;

	if (!events || event_base_priority_init(events, PRIORITIES) < 0)
		give_up("cannot make an event loop: %m");

	link = event_new(events, LINK_FD, EV_READ | EV_PERSIST, on_link, session);
	loop.hello_timer = evtimer_new(events, on_hello_timeout, NULL);
	loop.turn_timer = evtimer_new(events, on_turn, session);
	if (link)
		event_priority_set(link, PRIORITY_LINK);
	arm(link, NULL);

	fd_reserve_set(FD_RESERVE_FOR_LINK);
	if (session->held)
		held_make_objects(session);
	else
		greet(session, session->client);
	catch_up(session);

	event_base_dispatch(events);
	give_up("the event loop failed: %m");
}
