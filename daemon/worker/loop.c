/* SPDX-License-Identifier: MIT */
#include "daemon/worker/loop.h"

#include <event2/event.h>
#include <sys/socket.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "daemon/worker/cm/intake.h"
#include "daemon/worker/core/baton.h"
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

/* A request that has been read, and not answered. */
struct pending {
	struct list in_loop;
	enum {
		/* Until the tenant's request rate lets it run, or be refused. */
		PENDING_EARLY,
		PENDING_READY,
		PENDING_RUNNING,
		/* Until another has ended: see session/object_lock.h. */
		PENDING_BLOCKED,
	} state;
	struct frame frame;
	bool is_over_rate;
	/* It was running when the last Check came. */
	bool delays_check;
};

static struct {
	struct event *client_readable, *hello_timer, *turn_timer;
	/* Of struct pending: those in use, oldest first, and the others. */
	struct list pending, unused;
	struct pending pool[MAX_REQUESTS_IN_FLIGHT];
	/* The client has gone, or has been told to. */
	bool must_part;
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

static struct pending *first_pending(unsigned int state)
{
	struct pending *pending;

	list_for_each(pending, &loop.pending, in_loop)
		if (pending->state == state)
			return pending;
	return NULL;
}

static void pending_release(struct pending *pending)
{
	frame_clear(&pending->frame);
	list_remove(&pending->in_loop);
	*pending = (struct pending){};
	list_append(&loop.unused, &pending->in_loop);
}

/* So a command that never ends counts as a thread that is stuck. */
static void answer_check_if_due(void)
{
	const struct pending *pending;

	list_for_each(pending, &loop.pending, in_loop)
		if (pending->delays_check)
			return;
	link_send_checked();
}

static void note_check(void)
{
	struct pending *pending;

	list_for_each(pending, &loop.pending, in_loop)
		pending->delays_check = pending->state == PENDING_RUNNING;
	answer_check_if_due();
}

static void obey_supervisor(struct session *session)
{
	struct frame frame = {};
	const Vb__Link__ToWorker *order = link_next_order(&frame);

	if (!order)
		return;
	/* Those requests may hear from a new supervisor, who knows nothing of this order. */
	if (order_needs_quiet(order) && baton_has_rivals()) {
		link_put_back(&frame);
		baton_await_requests();
		return;
	}

	if (order->body_case != VB__LINK__TO_WORKER__BODY_ATTACH)
		order_obey(session, &frame);
	else if (session->client < 0)
		attach(session, &frame);
	pollers_resume(session);
	/* A policy keeps its frame. */
	if (frame.message && order->body_case == VB__LINK__TO_WORKER__BODY_CHECK)
		note_check();
	frame_clear(&frame);
	fd_reserve_refill();
}

static void part(struct session *session)
{
	struct pending *pending;

	if (!session->held) {
		cm_intake_hang_up(session);
		end_quietly();
	}

	baton_await_requests();
	event_free(TAKE_PTR(loop.client_readable));
	event_del(loop.hello_timer);
	event_del(loop.turn_timer);
	list_for_each(pending, &loop.pending, in_loop)
		pending_release(pending);
	loop.must_part = session->greeted = false;
	held_detach(session);
}

static struct call call_for(struct frame *frame)
{
	struct call call = { frame->message, frame, VB__REPLY__INIT };

	if (call.request && call.request->has_id)
		SET(&call.reply, id, call.request->id);
	return call;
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

static void arm(struct event *event, const struct timeval *timeout)
{
	if (!event || event_add(event, timeout) < 0)
		give_up("cannot add to the event loop: %m");
}

/* The client's further requests wait in its socket. */
static void read_while_there_is_room(void)
{
	if (list_is_empty(&loop.unused) || first_pending(PENDING_EARLY))
		event_del(loop.client_readable);
	else if (!event_pending(loop.client_readable, EV_READ, NULL))
		arm(loop.client_readable, NULL);
}

/* Returns false if it is blocked. */
static bool try_to_answer(struct session *session, struct pending *pending)
{
	_cleanup_(call_clear) struct call call = call_for(&pending->frame);

	if (client_is_sent_away()) {
		loop.must_part = true;
		return true;
	}
	if (session->held)
		held_update_transfer(session);

	if (pending->is_over_rate)
		call_refuse(&call, request_rate_refuse(session));
	else if (!request_dispatch(session, &call))
		return false;
	if (session->greeted)
		event_del(loop.hello_timer);
	if (client_is_sent_away() || !reply(session, &call))
		loop.must_part = true;
	return true;
}

static void run_request(struct session *session, struct pending *pending)
{
	pending->state = PENDING_RUNNING;
	if (!try_to_answer(session, pending)) {
		pending->state = PENDING_BLOCKED;
		return;
	}

	pending_release(pending);
	object_locks_next_round();
	while ((pending = first_pending(PENDING_BLOCKED)))
		pending->state = PENDING_READY;
	read_while_there_is_room();
	answer_check_if_due();
}

static void on_turn(_unused_ evutil_socket_t fd, _unused_ short what, _unused_ void *argument)
{
	first_pending(PENDING_EARLY)->state = PENDING_READY;
	read_while_there_is_room();
}

static void add_pending(const struct session *session, struct frame *frame)
{
	struct pending *pending = container_of(loop.unused.next, struct pending, in_loop);
	const int64_t wait = request_rate_book(session, frame->message);
	const struct timeval delay =
		timeval_from_usec((wait < 0 ? REFUSAL_DELAY_NS : (uint64_t)wait) / NSEC_PER_USEC);

	list_remove(&pending->in_loop);
	list_append(&loop.pending, &pending->in_loop);
	pending->frame = frame_take(frame);
	pending->is_over_rate = wait < 0;
	pending->state = wait == 0 ? PENDING_READY : PENDING_EARLY;
	if (wait != 0)
		arm(loop.turn_timer, &delay);
	read_while_there_is_room();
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
static bool excuse_unread(struct session *session, struct frame *frame, int error)
{
	_cleanup_(call_clear) struct call call = call_for(frame);

	/* The kernel stopped short of a frame's limit, so the want is ours. */
	if (error == -EMFILE && frame->n_fds < FRAME_MAX_FDS) {
		frame_clear(frame);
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
	_cleanup_(frame_clear) struct frame frame = {};
	int r = frame_receive(client, &vb__request__descriptor, &frame, MSG_DONTWAIT);

	if (r == -EAGAIN)
		return;
	if (disarm_sockets(&frame))
		r = violation("it sent a socket, which no request takes");
	if (r >= 0)
		add_pending(session, &frame);
	else if (!excuse_unread(session, &frame, r))
		loop.must_part = true;
}

static void on_link(_unused_ evutil_socket_t fd, _unused_ short what, void *session)
{
	obey_supervisor(session);
	while (link_has_put_off_orders())
		obey_supervisor(session);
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

/* Requests run outside libevent, so that another thread can enter that during their commands. */
static void take_step(struct session *session)
{
	struct pending *ready = first_pending(PENDING_READY);

	if (loop.must_part)
		part(session);
	else if (link_has_put_off_orders())
		obey_supervisor(session);
	else if (ready)
		run_request(session, ready);
	else if (event_base_loop(session->events, EVLOOP_ONCE) != 0)
		give_up("the event loop failed: %m");
}

static _noreturn_ void serve(void *session)
{
	for (;;) {
		take_step(session);
		baton_offer();
	}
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

	list_init(&loop.pending);
	list_init(&loop.unused);
	for (size_t i = 0; i < ARRAY_SIZE(loop.pool); i++)
		list_append(&loop.unused, &loop.pool[i].in_loop);
	baton_init(events, serve, session);

	fd_reserve_set(FD_RESERVE_FOR_LINK);
	if (session->held)
		held_make_objects(session);
	else
		greet(session, session->client);
	serve(session);
}
