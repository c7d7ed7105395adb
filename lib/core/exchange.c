/* SPDX-License-Identifier: MIT */
#include "lib/core/exchange.h"

#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/single_threaded.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/lock.h"
#include "lib/core/session.h"

/* A call, while it is being made. */
struct caller {
	struct list in_exchange;
	struct call *call;
	Vb__Request request;
	bool is_in_flight;
	/* A futex: it is set when the caller should look again. */
	_Atomic uint32_t is_woken;
};

void exchange_init(struct exchange *exchange)
{
	*exchange = (struct exchange){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
	list_init(&exchange->in_flight);
	list_init(&exchange->queue);
}

/* Reading, and the session's end */

static void note_reason(struct vb_session *session, const char *reason)
{
	SCOPED_LOCK(&session->exchange.lock);

	if (!session_has_ended(session) && !session->end_reason[0])
		(void)snprintf(session->end_reason, sizeof(session->end_reason), "%s", reason);
}

/* Under `reading`. An event loop that watches vb_session_fd() may have made it non-blocking. */
static int receive_reply(struct vb_session *session, struct frame *frame)
{
	struct pollfd readable = { .fd = session->fd, .events = POLLIN };
	const Vb__Reply *reply;
	int r;

	while ((r = frame_receive(session->fd, &vb__reply__descriptor, frame, 0)) == -EAGAIN)
		if (poll(&readable, 1, -1) < 0 && errno != EINTR)
			return -errno;
	reply = frame->message;
	if (r >= 0 && reply->farewell && reply->refusal)
		note_reason(session, reply->refusal->reason);
	return r;
}

/* Any other error is the hang-up, or says that the program has closed the descriptor. */
static bool leaves_connection_open(int error)
{
	return error == -EBADMSG || error == -EMSGSIZE || error == -EMFILE || error == -ENOMEM;
}

/*
 * Until the hang-up a device may write to the program's memory, so neither time nor a bad packet
 * ends the wait. It is the supervisor that kills a stuck worker.
 */
static void await_hang_up(struct vb_session *session)
{
	int r;

	SCOPED_LOCK(&session->exchange.reading);

	do {
		_cleanup_(frame_clear) struct frame frame = {};

		r = receive_reply(session, &frame);
	} while (r >= 0 || leaves_connection_open(r));
}

void exchange_end(struct vb_session *session, const char *reason)
{
	if (session_has_ended(session))
		return;
	if (reason)
		note_reason(session, reason);
	shutdown(session->fd, SHUT_WR);
	await_hang_up(session);

	SCOPED_LOCK(&session->exchange.lock);
	atomic_store_explicit(&session->ended, true, memory_order_release);
}

/* Taking turns. All of these are called under `lock`. */

static struct caller *first_of(const struct list *callers)
{
	return container_of(callers->next, struct caller, in_exchange);
}

static void wake(struct caller *caller)
{
	caller->is_woken = true;
	syscall(SYS_futex, &caller->is_woken, FUTEX_WAKE_PRIVATE, 1);
}

static void sleep_until_woken(struct exchange *exchange, struct caller *caller)
{
	exchange_wait_fn *const wait = exchange->wait;

	caller->is_woken = false;
	pthread_mutex_unlock(&exchange->lock);
	if (wait)
		wait(&caller->is_woken, false);
	else
		syscall(SYS_futex, &caller->is_woken, FUTEX_WAIT_PRIVATE, false, NULL);
	pthread_mutex_lock(&exchange->lock);
}

static void admit(struct exchange *exchange, struct caller *caller)
{
	list_remove(&caller->in_exchange);
	list_append(&exchange->in_flight, &caller->in_exchange);
	exchange->n_in_flight++;
	caller->is_in_flight = true;
}

/* A call with memory of its own flies alone, so the reply that it reads into that is its own. */
static bool has_room_for(const struct vb_session *session, const struct caller *caller)
{
	const struct exchange *exchange = &session->exchange;

	if (exchange->n_in_flight == 0)
		return true;
	return (session->features & VB__HELLO_FEATURE__HELLO_IDS) &&
	       exchange->n_in_flight < MAX_REQUESTS_IN_FLIGHT && !caller->call->memory &&
	       !first_of(&exchange->in_flight)->call->memory;
}

static void join(struct vb_session *session, struct caller *caller)
{
	const bool has_ids = session->features & VB__HELLO_FEATURE__HELLO_IDS;
	struct exchange *exchange = &session->exchange;

	/* With no id, the worker need not be ready for a second request. */
	caller->request.has_id = has_ids && !__libc_single_threaded;
	caller->request.id = ++exchange->last_id;

	list_append(&exchange->queue, &caller->in_exchange);
	if (first_of(&exchange->queue) == caller && has_room_for(session, caller))
		admit(exchange, caller);
	while (!caller->is_in_flight)
		sleep_until_woken(exchange, caller);
}

static void leave(struct vb_session *session, struct caller *caller)
{
	struct exchange *exchange = &session->exchange;
	struct caller *other;

	list_remove(&caller->in_exchange);
	exchange->n_in_flight--;
	while (!list_is_empty(&exchange->queue) &&
	       has_room_for(session, first_of(&exchange->queue))) {
		other = first_of(&exchange->queue);
		admit(exchange, other);
		wake(other);
	}
	if (exchange->has_reader)
		return;
	list_for_each(other, &exchange->in_flight, in_exchange) {
		if (!other->call->reply) {
			wake(other);
			return;
		}
	}
}

/* A farewell is for whoever reads it. NULL if no call is waiting for this reply. */
static struct caller *find_caller(const struct exchange *exchange, struct caller *reader,
				  const Vb__Reply *reply)
{
	struct caller *caller;

	if (!reply->has_id)
		return reply->farewell || !reader->request.has_id ? reader : NULL;
	list_for_each(caller, &exchange->in_flight, in_exchange)
		if (caller->request.id == reply->id && !caller->call->reply)
			return caller;
	return NULL;
}

/* Reads a reply, and hands it over. Fails as frame_receive() does, or with -ENOMSG. */
static int read_for_all(struct vb_session *session, struct caller *reader)
{
	struct exchange *exchange = &session->exchange;
	_cleanup_(frame_clear) struct frame frame = {};
	struct caller *caller;
	int r;

	if (reader->call->memory)
		arena_lend(&frame.arena, reader->call->memory, reader->call->memory_size);
	exchange->has_reader = true;
	pthread_mutex_unlock(&exchange->lock);
	pthread_mutex_lock(&exchange->reading);
	r = receive_reply(session, &frame);
	pthread_mutex_unlock(&exchange->reading);
	pthread_mutex_lock(&exchange->lock);
	exchange->has_reader = false;
	if (r < 0)
		return r;

	caller = find_caller(exchange, reader, frame.message);
	if (!caller)
		return -ENOMSG;
	caller->call->frame = frame_take(&frame);
	caller->call->reply = caller->call->frame.message;
	if (caller != reader)
		wake(caller);
	return 0;
}

static int send_request(struct vb_session *session, const struct caller *caller)
{
	int r;

	pthread_mutex_unlock(&session->exchange.lock);
	r = frame_send(session->fd, &caller->request, caller->call->fds, caller->call->n_fds, 0);
	pthread_mutex_lock(&session->exchange.lock);
	/* A daemon that has hung up may have said why. */
	return r == -EPIPE || r == -ECONNRESET ? 0 : r;
}

static int await_reply(struct vb_session *session, struct caller *caller)
{
	int r = 0;

	while (r == 0 && !caller->call->reply) {
		if (session->exchange.has_reader)
			sleep_until_woken(&session->exchange, caller);
		else
			r = read_for_all(session, caller);
	}
	return r;
}

int exchange_run(struct vb_session *session, struct call *call)
{
	struct caller caller = { .call = call, .request = *call->request };
	int r;

	{
		/* Its scope keeps cancellation and signal handlers out, even when unlocked. */
		SCOPED_LOCK(&session->exchange.lock);
		int sent;

		join(session, &caller);
		sent = send_request(session, &caller);
		r = sent < 0 ? 0 : await_reply(session, &caller);
		leave(session, &caller);
		if (sent < 0)
			return fail(-sent, "cannot send a request to verbsd: %s",
				    frame_strerror(sent));
	}
	if (r == -ENOMSG)
		return session_end(session, "a reply did not answer its request");
	return r < 0 ? session_end(session, r == -ECONNRESET ? NULL : frame_strerror(r)) : 0;
}
