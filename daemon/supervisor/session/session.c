/* SPDX-License-Identifier: MIT */
/* A session, from its admission until its worker has been reaped. */
#include "daemon/supervisor/session/session.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/supervisor/core/descriptors.h"
#include "daemon/supervisor/core/events.h"
#include "daemon/supervisor/core/page.h"
#include "daemon/supervisor/core/program.h"
#include "daemon/supervisor/record/binding_record.h"
#include "daemon/supervisor/session/attachment.h"
#include "daemon/supervisor/systemd/manager.h"
#include "proto/client.pb-c.h"
#include "proto/frame.h"

#define COMPLIANCE_SECONDS 10

/* In place of what waitpid() gives, for a worker that is not our child. */
#define STATUS_UNKNOWN (-1)

static void write_policy(struct record_policy *policy, const struct tenant *tenant)
{
	record_write(policy->limits, tenant->account.limits.of, RESOURCE_COUNT);
	record_write(policy->rates, tenant->config->rates, RATE_COUNT);
}

void session_record_policy(const struct session *session)
{
	write_policy(&session->record->own, session->tenant);
	if (session->tenant->parent)
		write_policy(&session->record->parent, session->tenant->parent);
}

struct session *session_new(struct sessions *sessions, struct tenant *tenant, struct record *record,
			    uint64_t id)
{
	struct session *session = malloc(sizeof(*session));

	if (!session)
		return NULL;
	*session = (struct session){
		.sessions = sessions,
		.tenant = tenant,
		.record = record,
		.id = id,
		.state = SESSION_RUNNING,
		.compliance.narrowings = tenant->narrowings,
		.peer = IDENTITY_NOBODY,
		.receipt.account = &tenant->account,
		.log = { id, tenant->name, &session->peer },
		.traffic = VB__ADMIN__TRAFFIC__INIT,
		.connection = -1,
		.worker.pidfd = -1,
		.link.fd = -1,
		.fabric_socket = -1,
	};
	session->worker.thread_gate = (struct thread_gate){
		.fd = -1,
		.worker = &session->worker.pid,
		.granted = &session->receipt.charged.of[VB__RESOURCE__THREADS],
		.request = &record->thread_request,
		.log = &session->log,
	};
	list_init(&session->in_sessions);
	list_init(&session->link.inquiries);
	list_init(&session->aims.all);
	list_init(&session->aims.to_stop);
	list_init(&session->claims.all);
	return session;
}

void session_enlist(struct session *session)
{
	struct sessions *sessions = session->sessions;
	struct list *next = &sessions->all;

	while (next->prev != &sessions->all &&
	       container_of(next->prev, struct session, in_sessions)->id > session->id)
		next = next->prev;
	list_append(next, &session->in_sessions);
	sessions->last_id = MAX(sessions->last_id, session->id);
	manager_note_change();
}

struct session *session_find(const struct sessions *sessions, uint64_t id)
{
	struct session *session;

	list_for_each(session, &sessions->all, in_sessions)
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

static void count_traffic(struct session *session)
{
	const struct traffic *page = &session->page->traffic;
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

/* A session cannot have more of either than it is charged identifiers. */
static void count_connections(struct session *session)
{
	const uint64_t most = session->receipt.charged.of[VB__RESOURCE__CM_IDS];
	const struct cm_counts *page = &session->page->cm;
	const uint64_t listeners = page->listeners, connections = page->connections;
	const struct cm_figures seen = session->cm, now = {
		MIN(listeners, most),
		MIN(connections, most),
		seen.rejected + growth(&page->rejected, seen.rejected),
	};

	session->cm = now;
	for (struct tenant *tenant = session->tenant; tenant; tenant = tenant->parent) {
		tenant->cm.listeners += now.listeners - seen.listeners;
		tenant->cm.connections += now.connections - seen.connections;
		tenant->cm.rejected +=
			MIN(now.rejected - seen.rejected, UINT64_MAX - tenant->cm.rejected);
	}
}

static void follow_charge(struct session *session)
{
	const struct amounts *charged = &session->receipt.charged;

	record_write(session->record->held, charged->of, RESOURCE_COUNT);
	if (bounds_follow(&session->worker.bounds, session->worker.pid, charged) < 0)
		log_limited(&session->log, LOG_ERR, "cannot set its worker's limits: %m");
}

static void take_surplus(struct session *session)
{
	_Atomic uint64_t *surplus = session->page->surplus.of;
	struct amounts used = session->receipt.charged;
	bool has_any = false;

	for (Vb__Resource i = 0; i < RESOURCE_COUNT; i++) {
		uint64_t amount;

		/* The worker may write anything here, but it stays a session. */
		if (surplus[i] == 0 || i == VB__RESOURCE__SESSIONS)
			continue;
		amount = atomic_exchange(&surplus[i], 0);
		used.of[i] -= MIN(amount, used.of[i]);
		has_any = true;
	}
	if (!has_any)
		return;
	ledger_restore(&session->receipt, &used);
	follow_charge(session);
}

void sessions_take_surplus(const struct sessions *sessions, const struct tenant *tenant)
{
	struct session *session;

	list_for_each(session, &sessions->all, in_sessions)
		if ((session->tenant->parent ?: session->tenant) == (tenant->parent ?: tenant))
			take_surplus(session);
}

int session_charge(struct session *session, const struct amounts *wanted, struct refusal *refusal)
{
	int r;

	take_surplus(session);
	r = ledger_charge(&session->receipt, wanted, refusal);
	if (r < 0) {
		sessions_take_surplus(session->sessions, session->tenant);
		r = ledger_charge(&session->receipt, wanted, refusal);
	}
	if (r == 0)
		follow_charge(session);
	return r;
}

bool session_advance(struct session *session)
{
	/* For some connections with QPs of a usual size. */
	static const struct amounts advance = { .of = {
							[VB__RESOURCE__QPS] = 16,
							[VB__RESOURCE__CHANNELS] = 16,
							[VB__RESOURCE__MEMORY] = 512 * KIB,
							[VB__RESOURCE__CM_IDS] = 16,
							[VB__RESOURCE__CM_REQUESTS] = 16,
							[VB__RESOURCE__CM_EVENTS] = 32,
						} };
	struct amounts wanted = session->receipt.charged;
	struct refusal refusal;

	if (wanted.of[VB__RESOURCE__CM_IDS] == 0 ||
	    !ledger_is_within_limits(&session->tenant->account))
		return false;
	for (Vb__Resource i = 0; i < RESOURCE_COUNT; i++)
		if (__builtin_add_overflow(wanted.of[i], advance.of[i], &wanted.of[i]))
			return false;
	if (ledger_charge(&session->receipt, &wanted, &refusal) < 0)
		return false;
	follow_charge(session);
	for (Vb__Resource i = 0; i < RESOURCE_COUNT; i++)
		session->page->surplus.of[i] = advance.of[i];
	return true;
}

void session_read_page(struct session *session)
{
	count_traffic(session);
	take_surplus(session);
	count_connections(session);
}

void session_announce(const struct session *session, const struct session_change *change)
{
	struct session_watch *watch;

	list_for_each(watch, &session->sessions->watches, in_watches)
		if (watch->changed)
			watch->changed(watch, session, change);
}

/* Following its tenant, after a reload, an apply or a restart */

void session_expect_compliance(struct session *session)
{
	if (session->worker.state == WORKER_LIVE &&
	    !evtimer_pending(session->compliance.deadline, NULL))
		timer_start(session->compliance.deadline, COMPLIANCE_SECONDS * USEC_PER_SEC);
}

void session_note_compliance(struct session *session)
{
	event_del(session->compliance.deadline);
	if (session->compliance.awaited_check > 0 || session->aims.n_stopping > 0)
		session_expect_compliance(session);
}

static void on_compliance_deadline(_unused_ int fd, _unused_ short what, void *data)
{
	struct session *session = data;
	struct reason violation;

	/* A worker that waits for our verdict puts off a Policy, but not a Stop. */
	if (session->aims.is_waiting && session->aims.n_stopping == 0) {
		session_expect_compliance(session);
		return;
	}
	/* A stranger who waits for a Stop is not made to wait for that. */
	if (session->compliance.pinning >= GIB && session->aims.n_stopping == 0) {
		timer_start(session->compliance.deadline,
			    session->compliance.pinning / GIB * GRACE_MS_PER_GIB * USEC_PER_MSEC);
		session->compliance.pinning = 0;
		return;
	}
	explain(&violation, ETIMEDOUT, "it did not %s within %d seconds",
		session->aims.n_stopping > 0 ? "stop a QP that was aimed at another's"
					     : "give up what its tenant has lost",
		COMPLIANCE_SECONDS);
	session_kill(session, violation.text);
}

static void move_worker(const struct session *session)
{
	const struct item_list *cpus = &session->tenant->config->cpus;
	cpu_set_t granted;

	if (cpus->count == 0)
		return;
	CPU_ZERO(&granted);
	for (size_t i = 0; i < cpus->count; i++)
		for (uint32_t cpu = cpus->items[i].first; cpu <= cpus->items[i].last; cpu++)
			CPU_SET(cpu, &granted);
	worker_move(&session->worker, &granted);
}

static void explain_loss(const struct session *session, struct reason *reason)
{
	const struct tenant *tenant = session->tenant;

	if (tenant->provision && *tenant->provision->trouble.text && !tenant_is_open(tenant))
		explain(reason, 0, "provision %s cannot keep its sessions: %s", tenant->name,
			tenant->provision->trouble.text);
	else if (tenant->is_removed)
		explain(reason, 0,
			"the operator removed tenant %s; connect again if another tenant has your user",
			tenant->name);
	else
		explain(reason, 0,
			"uid %u no longer gets tenant %s; connect again, or ask the operator",
			session->peer.uid, tenant->name);
}

/* A document that cannot be read takes nothing away, but nor can its policy follow its parent's. */
static bool outlasts_damage(const struct tenant *tenant)
{
	const struct tenant *parent = tenant->parent;

	return tenant->provision && tenant->provision->state == PROVISION_DAMAGED &&
	       (!parent || (!parent->is_removed && parent->narrowings == 0));
}

static bool has_lost_tenant(const struct session *session)
{
	const struct tenant *tenant = session->tenant;

	if (session->is_held && session->connection < 0)
		return !tenant_is_open(tenant);
	return !tenant_admits(tenant, &session->peer);
}

/* A worker takes its orders in turn, so its answer to a Check confirms the Policy before it. */
static void demand_confirmation(struct session *session)
{
	session->compliance.narrowings = session->tenant->narrowings;
	health_check_note_reason(session);
	session->compliance.awaited_check = session->health_check.demanded;
	session_expect_compliance(session);
}

void session_note_check(struct session *session)
{
	session->compliance.pinning = 0;
	if (session->compliance.awaited_check == 0 ||
	    session->health_check.answered < session->compliance.awaited_check)
		return;
	if (session->link.version < LINK_VERSION) {
		session_dismiss(
			session,
			"the operator narrowed its tenant, and its worker dates from before an upgrade; connect again");
		return;
	}
	session->compliance.awaited_check = 0;
	session_note_compliance(session);
	session_announce(session, &(const struct session_change){ SESSION_NARROWED });
}

void session_reconfigure(struct session *session)
{
	struct reason reason;

	session_record_policy(session);
	if (has_lost_tenant(session)) {
		session->compliance.is_stale = true;
		if (outlasts_damage(session->tenant)) {
			link_flush(session);
			return;
		}
		explain_loss(session, &reason);
		session_dismiss(session, reason.text);
		return;
	}

	move_worker(session);
	session->link.is_owed_policy = true;
	if (session->compliance.narrowings != session->tenant->narrowings ||
	    claims_are_outdated(session))
		demand_confirmation(session);
	link_flush(session);
}

bool sessions_lag(const struct sessions *sessions, const struct tenant *tenant)
{
	const struct session *session;

	list_for_each(session, &sessions->all, in_sessions)
		if ((!tenant || session->tenant == tenant) && session->worker.pid > 0 &&
		    (session->compliance.awaited_check > 0 ||
		     (session->compliance.is_stale && session_is_ending(session))))
			return true;
	return false;
}

/* How a session ends */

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
	const bool is_first = session->state != SESSION_ENDING;

	session->state = SESSION_ENDING;
	session->record->is_ending = true;
	attachment_refuse(session, ECONNRESET, reason);
	if (is_first && session->connection >= 0)
		session_send_farewell(session->connection, ECONNRESET, reason);
}

/* Always logged: a worker cannot hide its end behind a flood of lines. */
static void report_death(struct session *session, const char *what)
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
	event_del(session->link.readable);
	event_del(session->link.writable);
	event_del(session->compliance.deadline);
	worker_kill(&session->worker);
}

void session_kill(struct session *session, const char *violation)
{
	struct reason what;

	explain(&what, ECONNRESET, "it was killed because %s", violation);
	report_death(session, what.text);
	stop_worker(session);
}

static void dismiss(struct session *session, const char *line, const char *reason)
{
	if (session->worker.state != WORKER_LIVE)
		return;
	log_flush(&session->log);
	log_limited(&session->log, LOG_NOTICE, "%s", line);
	say_farewell(session, reason);
	stop_worker(session);
}

void session_revoke(struct session *session)
{
	dismiss(session, "revoked by the operator",
		"the operator revoked this session; ask why before you connect again");
}

void session_dismiss(struct session *session, const char *reason)
{
	dismiss(session, reason, reason);
}

void session_end(struct session *session, const char *reason)
{
	say_farewell(session, reason);
	shutdown(session->link.fd, SHUT_WR);
	worker_expect_exit(&session->worker);
}

/* A worker that has given its client a reason looks the same, and has logged that reason. */
static void judge_unseen_exit(struct session *session)
{
	if (session->record->is_ending ||
	    (!session->is_held && !connection_is_open(session->connection)))
		return;
	log_flush(&session->log);
	log_limited(
		&session->log, LOG_WARNING,
		"the worker ended unasked; it was started before a restart, so its exit status is not known");
	say_farewell(
		session,
		"the session's worker has ended; connect again, and tell the operator if this recurs");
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
	report_death(session, what);
}

static void announce_end(struct session *session)
{
	struct session_watch *watch;
	struct inquiry *inquiry;

	list_for_each(inquiry, &session->link.inquiries, in_inquiries) {
		list_remove(&inquiry->in_inquiries);
		inquiry->answer(inquiry, session, NULL);
	}
	health_check_note_end(session);
	list_for_each(watch, &session->sessions->watches, in_watches)
		watch->ended(watch, session);
	manager_note_change();
}

/* Frees the session. */
static void note_exit(struct session *session, int status)
{
	session->worker.pid = 0;
	if (session->state != SESSION_ENDING)
		session->state = SESSION_DESERTED;
	if (session->worker.state == WORKER_LIVE) {
		link_read_last_words(session);
		if (status == STATUS_UNKNOWN)
			judge_unseen_exit(session);
		else
			judge_exit(session, status);
	} else if (session->worker.state == WORKER_OVERDUE && status != 0) {
		/* With 0, the kernel was only slow to unpin its memory. */
		report_death(session,
			     "it was killed because it did not exit when its link hung up");
	}
	log_flush(&session->log);
	log_limited(&session->log, LOG_DEBUG, "ended");
	count_traffic(session);
	ledger_release(&session->receipt);
	count_connections(session);
	nowait_hang_up(session->connection);
	announce_end(session);
	session_discard(session);
}

void sessions_reap(struct sessions *sessions)
{
	struct session *session;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		list_for_each(session, &sessions->all, in_sessions)
			if (session->worker.pid == pid && session->worker.pidfd < 0) {
				note_exit(session, status);
				break;
			}
}

static void on_unseen_exit(_unused_ int fd, _unused_ short what, void *session)
{
	note_exit(session, STATUS_UNKNOWN);
}

/* The worker is blamed later, and only if its exit had not begun. */
static void on_exit_deadline(_unused_ int fd, _unused_ short what, void *data)
{
	struct session *session = data;

	session->worker.state = WORKER_OVERDUE;
	stop_worker(session);
}

int session_watch(struct session *session)
{
	struct sessions *sessions = session->sessions;
	struct event_base *events = sessions->events;
	struct tenant *payer = session->tenant->parent ?: session->tenant;

	session->compliance.deadline = evtimer_new(events, on_compliance_deadline, session);
	if (!session->compliance.deadline || link_watch(session) < 0 ||
	    worker_watch(&session->worker, events, on_unseen_exit, on_exit_deadline, session) < 0)
		return -ENOMEM;
	if (session->fabric_socket < 0)
		return 0;
	if (!sessions->fabric && fabric_new(events, binding_record_write, &sessions->fabric) < 0)
		return -ENOMEM;
	return fabric_port_new(sessions->fabric, session->id, session->fabric_socket,
			       &session->record->leases, &session->record->group_filter,
			       &payer->fabric_account, &session->port);
}

void session_discard(struct session *session)
{
	struct tenant *tenant = session->tenant;

	worker_kill(&session->worker);
	if (session->worker.pid > 0 && session->worker.pidfd < 0)
		waitpid(session->worker.pid, NULL, 0);
	attachment_refuse(
		session, ECONNRESET,
		"the held session has ended, and its objects with it; attach again for a new one");
	nowait_hang_up(session->link.fd);
	nowait_hang_up(session->fabric_socket);
	nowait_hang_up(session->connection);
	aims_release(session);
	claims_release(session);
	record_free(session->record);
	session_free(session);
	tenant_collect(tenant);
}

void session_free(struct session *session)
{
	aims_free(session);
	claims_free(session);
	event_freep(&session->link.readable);
	event_freep(&session->link.writable);
	event_freep(&session->compliance.deadline);
	attachment_refuse(session, ECONNRESET, "verbsd is restarting; connect again");
	if (session->port)
		fabric_port_free(session->port);
	nowait_begin();
	closep(&session->fabric_socket);
	closep(&session->link.fd);
	closep(&session->connection);
	nowait_end();
	worker_clear(&session->worker);
	page_free(session->page);
	ledger_release(&session->receipt);
	identity_clear(&session->peer);
	list_remove(&session->in_sessions);
	free(session);
}

void sessions_init(struct sessions *sessions, struct event_base *events, struct tenants *tenants)
{
	*sessions =
		(struct sessions){ .events = events, .tenants = tenants, .opener.connection = -1 };
	list_init(&sessions->all);
	list_init(&sessions->watches);
}

int sessions_open(struct sessions *sessions, struct reason *reason)
{
	if (checker_open(sessions) < 0)
		return explain_no_memory(reason);
	return program_find("verbsd-worker", sessions->worker_program, reason);
}

void sessions_clear(struct sessions *sessions)
{
	struct session *session;

	list_for_each(session, &sessions->all, in_sessions)
		session_free(session);
	aims_close();
	claims_close();
	binding_records_close();
	opener_clear(&sessions->opener);
	checker_clear(&sessions->checker);
	if (sessions->fabric)
		fabric_free(sessions->fabric);
}
