/* SPDX-License-Identifier: MIT */
/* A client's session, from its admission until its worker has been reaped. */
#include "daemon/supervisor/session.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "daemon/supervisor/attachment.h"
#include "daemon/supervisor/fabric.h"
#include "daemon/supervisor/hurry.h"
#include "daemon/supervisor/link.h"
#include "daemon/supervisor/manager.h"
#include "daemon/supervisor/page.h"
#include "daemon/supervisor/reserve.h"
#include "daemon/supervisor/spawn.h"
#include "proto/client.pb-c.h"
#include "proto/frame.h"

/* More than a link's socket buffer holds. */
#define MAX_LAST_WORDS 1024

static const struct timeval exit_grace = { .tv_sec = 3 };

DEFINE_CLEANUP(struct session *, session_free)

void session_send_farewell(int connection, int error, const char *reason)
{
	Vb__Refusal refusal = VB__REFUSAL__INIT;
	Vb__Reply reply = VB__REPLY__INIT;

	refusal.error = (uint32_t)error;
	refusal.reason = (char *)reason;
	reply.refusal = &refusal;
	reply.has_farewell = reply.farewell = true;
	/* A client that has gone, or does not read, goes without. */
	frame_send(connection, &reply, NULL, 0, MSG_DONTWAIT);
}

static void say_farewell(struct session *session, const char *reason)
{
	session->is_ending = true;
	attachment_turn_away(session, ECONNRESET, reason);
	if (session->connection >= 0 && !session->said_farewell)
		session_send_farewell(session->connection, ECONNRESET, reason);
	session->said_farewell = true;
}

/* Always logged: a worker cannot hide its end behind a flood of lines. */
static void report_failure(struct session *session, const char *what)
{
	struct reason reason;

	log_flush(&session->log);
	log_limited(&session->log, LOG_ERR, "the worker died: %s", what);
	explain(&reason, ECONNRESET,
		"the session's worker died: %s; connect again, and tell the operator if this recurs",
		what);
	say_farewell(session, reason.text);
}

static void stop_worker(struct session *session)
{
	session->is_killed = true;
	event_del(session->link_readable);
	event_del(session->link_writable);
	event_del(session->exit_deadline);
	if (session->worker > 0)
		kill(session->worker, SIGKILL);
}

static void kill_worker(struct session *session, const char *offence)
{
	struct reason what;

	explain(&what, ECONNRESET, "it was killed because %s", offence);
	report_failure(session, what.text);
	stop_worker(session);
}

void session_revoke(struct session *session)
{
	if (session->is_killed)
		return;
	log_flush(&session->log);
	log_limited(&session->log, LOG_NOTICE, "revoked by the operator");
	say_farewell(session,
		     "the operator revoked this session; ask why before you connect again");
	stop_worker(session);
}

static void on_exit_deadline(_unused_ int fd, _unused_ short what, void *session)
{
	kill_worker(session, "it did not exit when its link hung up");
}

static void expect_exit(struct session *session)
{
	if (!session->is_killed && !evtimer_pending(session->exit_deadline, NULL))
		event_add(session->exit_deadline, &exit_grace);
}

/* One message at a time, so that no worker can starve the rest. */
static void on_link_readable(_unused_ int fd, _unused_ short what, void *data)
{
	struct session *session = data;
	struct reason offence;
	const int r = link_serve(session, &offence);

	if (r == -ECONNRESET) {
		event_del(session->link_readable);
		expect_exit(session);
	} else if (r < 0 && r != -EAGAIN) {
		kill_worker(session, offence.text);
	}
}

void session_flush(struct session *session)
{
	struct reason offence;

	if (!session->is_killed && link_flush(session, &offence) < 0)
		kill_worker(session, offence.text);
}

static void on_link_writable(_unused_ int fd, _unused_ short what, void *session)
{
	session_flush(session);
}

void session_reconfigure(struct session *session)
{
	const struct tenant *tenant = session->tenant;

	session->is_stale =
		session->is_held && session->connection < 0
			? !tenant_is_open(tenant)
			: !tenant_admits(tenant, session->supervisor->config, &session->peer);
	session->is_owed_policy |= tenant_is_open(tenant);
	session_flush(session);
}

void session_inquire(struct session *session, struct inquiry *inquiry)
{
	inquiry->was_sent = false;
	list_append(&session->inquiries, &inquiry->link);
	session_flush(session);
}

static int watch_link(struct session *session)
{
	struct event_base *events = session->supervisor->events;

	session->link_readable = event_new(events, session->worker_link, EV_READ | EV_PERSIST,
					   on_link_readable, session);
	session->link_writable =
		event_new(events, session->worker_link, EV_WRITE, on_link_writable, session);
	session->exit_deadline = evtimer_new(events, on_exit_deadline, session);
	if (!session->link_readable || !session->link_writable || !session->exit_deadline ||
	    event_add(session->link_readable, NULL) < 0)
		return -ENOMEM;
	return 0;
}

/* The process comes last, so a failure leaves none to wait for. */
static int start_worker(struct session *session, int connection, const Vb__Link__Held *held)
{
	struct supervisor *supervisor = session->supervisor;
	_cleanup_(closep) int far_end = -1;
	_cleanup_(closep) int fabric_fd = -1;
	int ends[2], r;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	session->worker_link = ends[0];
	far_end = ends[1];

	r = watch_link(session);
	if (r == 0 && config_has_soft_device(supervisor->config))
		r = fabric_port_new(supervisor->fabric, &fabric_fd, &session->port);
	/* The ends that stay here have lower numbers than these. */
	if (r == 0)
		r = reserve_check(MAX(far_end, fabric_fd));
	if (r == 0)
		r = link_start(session, connection, fabric_fd, held);
	if (r == 0)
		r = spawn_worker(supervisor->worker_path, far_end, &session->worker);
	return r;
}

/* It holds nothing, and nobody knows of it. */
static struct session *session_new(struct supervisor *supervisor, struct tenant *tenant)
{
	struct session *session = malloc(sizeof(*session));
	const uint64_t id = supervisor->last_session_id + 1;

	if (!session)
		return NULL;
	*session = (struct session){
		.supervisor = supervisor,
		.tenant = tenant,
		.id = id,
		.started_usec = clock_read(CLOCK_REALTIME) / NSEC_PER_USEC,
		.receipt.account = &tenant->account,
		.log = { id, tenant->name, &session->peer },
		.traffic = VB__ADMIN__TRAFFIC__INIT,
		.connection = -1,
		.worker_link = -1,
	};
	list_init(&session->link);
	list_init(&session->inquiries);
	return session;
}

static void enlist(struct session *session)
{
	struct supervisor *supervisor = session->supervisor;

	supervisor->last_session_id = session->id;
	list_append(&supervisor->sessions, &session->link);
	manager_note_change(supervisor->manager);
}

int session_start(struct supervisor *supervisor, int connection, struct identity *peer,
		  struct receipt *receipt)
{
	_cleanup_(session_freep) struct session *session =
		session_new(supervisor, container_of(receipt->account, struct tenant, account));
	const int r = session ? start_worker(session, connection, NULL) : -ENOMEM;

	if (r < 0)
		return r;
	session->connection = connection;
	session->peer = identity_take(peer);
	session->receipt.held = receipt->held;
	receipt->held = (struct amounts){};

	log_limited(&session->log, LOG_DEBUG, "started for pid %d (%s) of uid %u", peer->pid,
		    peer->process, peer->uid);
	enlist(TAKE_PTR(session));
	return 0;
}

static int refuse_for_want(int error, struct refusal *refusal)
{
	*refusal = (struct refusal){ .error = error };
	return explain(
		&refusal->reason, error,
		"verbsd cannot start a worker: %s; try again, or raise its limits on descriptors, processes and memory",
		strerror(error));
}

int session_start_held(struct supervisor *supervisor, struct tenant *tenant,
		       const Vb__Link__Held *held, struct session **out, struct refusal *refusal)
{
	static const struct amounts one_session = { { [VB__RESOURCE__SESSIONS] = 1 } };
	_cleanup_(session_freep) struct session *session = session_new(supervisor, tenant);
	int r;

	if (!session)
		return refuse_for_want(ENOMEM, refusal);
	session->is_held = true;
	session->peer = IDENTITY_NOBODY;
	r = ledger_hold(&session->receipt, &one_session, refusal);
	if (r < 0)
		return r;
	r = tenant_open_clocks(tenant);
	if (r == 0)
		r = start_worker(session, -1, held);
	if (r < 0)
		return refuse_for_want(-r, refusal);

	log_limited(&session->log, LOG_DEBUG, "started, to be held");
	enlist(session);
	*out = TAKE_PTR(session);
	return 0;
}

struct session *session_find(const struct supervisor *supervisor, uint64_t id)
{
	struct session *session;

	list_for_each(session, &supervisor->sessions, link)
		if (session->id == id)
			return session;
	return NULL;
}

static uint64_t growth(const _Atomic uint64_t *claimed, uint64_t seen)
{
	const uint64_t now = atomic_load_explicit(claimed, memory_order_relaxed);

	return now - MIN(now, seen);
}

static void add_traffic(Vb__Admin__Traffic *total, const Vb__Admin__Traffic *more)
{
	total->sent_messages += MIN(more->sent_messages, UINT64_MAX - total->sent_messages);
	total->sent_bytes += MIN(more->sent_bytes, UINT64_MAX - total->sent_bytes);
	total->received_messages +=
		MIN(more->received_messages, UINT64_MAX - total->received_messages);
	total->received_bytes += MIN(more->received_bytes, UINT64_MAX - total->received_bytes);
}

void session_count_traffic(struct session *session)
{
	const struct traffic *page = session->traffic_page;
	Vb__Admin__Traffic *seen = &session->traffic;
	const Vb__Admin__Traffic more = {
		.sent_messages = growth(&page->sent_messages, seen->sent_messages),
		.sent_bytes = growth(&page->sent_bytes, seen->sent_bytes),
		.received_messages = growth(&page->received_messages, seen->received_messages),
		.received_bytes = growth(&page->received_bytes, seen->received_bytes),
	};

	add_traffic(seen, &more);
	for (struct tenant *tenant = session->tenant; tenant; tenant = tenant->parent)
		add_traffic(&tenant->traffic, &more);
}

void session_end(struct session *session, const char *reason)
{
	say_farewell(session, reason);
	shutdown(session->worker_link, SHUT_WR);
	expect_exit(session);
}

static void read_last_words(struct session *session)
{
	struct reason offence;

	for (int i = 0; i < MAX_LAST_WORDS; i++)
		if (link_serve(session, &offence) < 0)
			break;
}

static void judge_exit(struct session *session, int status)
{
	char what[128];

	if (WIFSIGNALED(status))
		snprintf(what, sizeof(what), "it got signal %d (%s)", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status) != 0)
		snprintf(what, sizeof(what), "it exited with status %d", WEXITSTATUS(status));
	else
		return;
	report_failure(session, what);
}

void session_announce(const struct session *session, const struct session_change *change)
{
	struct session_watch *watch;

	list_for_each(watch, &session->supervisor->watches, link)
		if (watch->changed)
			watch->changed(watch, session, change);
}

static void announce_end(struct session *session)
{
	struct session_watch *watch;
	struct inquiry *inquiry;

	list_for_each(inquiry, &session->inquiries, link) {
		list_remove(&inquiry->link);
		inquiry->answer(inquiry, session, NULL);
	}
	list_for_each(watch, &session->supervisor->watches, link)
		watch->ended(watch, session);
	manager_note_change(session->supervisor->manager);
}

void session_hang_up(struct session *session)
{
	if (session->connection < 0)
		return;
	/* A copy of it may be in flight somewhere, so closing alone might not hang up. */
	shutdown(session->connection, SHUT_RDWR);
	hurry_close(take_fd(&session->connection));
}

void session_reaped(struct session *session, int status)
{
	session->worker = 0;
	session->is_ending = true;
	if (!session->is_killed) {
		read_last_words(session);
		judge_exit(session, status);
	}
	log_flush(&session->log);
	log_limited(&session->log, LOG_DEBUG, "ended");
	session_count_traffic(session);
	ledger_release(&session->receipt);
	session_hang_up(session);
	announce_end(session);
	session_free(session);
}

void session_free(struct session *session)
{
	if (session->worker > 0) {
		kill(session->worker, SIGKILL);
		waitpid(session->worker, NULL, 0);
	}
	if (session->link_readable)
		event_free(session->link_readable);
	if (session->link_writable)
		event_free(session->link_writable);
	if (session->exit_deadline)
		event_free(session->exit_deadline);
	attachment_turn_away(
		session, ECONNRESET,
		"the held session has ended; ask the operator to apply its provision again");
	hurry_begin();
	if (session->port)
		fabric_port_free(session->port);
	closep(&session->worker_link);
	hurry_end();
	page_free(session->traffic_page);
	ledger_release(&session->receipt);
	tenant_collect(session->tenant);
	identity_clear(&session->peer);
	list_remove(&session->link);
	session_hang_up(session);
	free(session);
}
