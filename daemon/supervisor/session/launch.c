/* SPDX-License-Identifier: MIT */
/* Starting a session, or taking over one that the last supervisor left. */
#include "daemon/supervisor/session/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "daemon/supervisor/core/descriptors.h"
#include "daemon/supervisor/core/page.h"
#include "daemon/supervisor/record/binding_record.h"

DEFINE_CLEANUP(struct session *, session_discard)

int launch_refuse(int error, struct refusal *refusal)
{
	const char *cure = "check its installation";

	*refusal = (struct refusal){ .error = error };
	if (error == EUSERS)
		return explain(
			&refusal->reason, error,
			"verbsd has %d sessions, and takes no more; try again when one has ended, or ask the operator to lower the tenants' max_sessions",
			RECORD_MAX_SESSIONS);
	if (error == EMFILE || error == ENFILE || error == ETOOMANYREFS)
		cure = "raise its RLIMIT_NOFILE";
	else if (error == EAGAIN || error == ENOMEM)
		cure = "raise its limits on processes and memory";
	else if (error == EFBIG)
		cure = "raise its RLIMIT_FSIZE (ulimit -f)";
	return explain(&refusal->reason, error,
		       "verbsd cannot start a worker: %s; try again, or ask the operator to %s",
		       strerror(error), cure);
}

/* To the next supervisor the worker is no child, and its pid alone could be another's by then. */
static int store_process(const struct session *session)
{
	_cleanup_(closep) int process = -1;

	if (!store_is_offered())
		return 0;
	process = (int)syscall(SYS_pidfd_open, session->worker.pid, 0);
	return process < 0 ? -errno : record_put(session->record, RECORD_PROCESS, process);
}

static int store_session(const struct session *session, int connection, int traffic_fd)
{
	struct record *record = session->record;
	int r = store_process(session);

	if (r == 0)
		r = record_put(record, RECORD_LINK, session->link.fd);
	if (r == 0)
		r = record_put(record, RECORD_TRAFFIC, traffic_fd);
	if (r == 0)
		r = record_put(record, RECORD_FABRIC, session->fabric_socket);
	if (r == 0)
		r = record_put(record, RECORD_THREAD_GATE, session->worker.thread_gate.fd);
	if (r == 0)
		r = record_put(record, RECORD_CONNECTION, connection);
	if (r < 0)
		return r;

	record->started_usec = clock_date_usec();
	record->worker = session->worker.pid;
	record->is_held = session->is_held;
	record->is_provisioned = session->tenant->provision != NULL;
	memcpy(record->tenant, session->tenant->name, sizeof(record->tenant));
	if (session->tenant->parent)
		memcpy(record->parent_name, session->tenant->parent->name,
		       sizeof(record->parent_name));
	record->held[VB__RESOURCE__SESSIONS] = 1;
	session_record_policy(session);
	record->id = session->id;
	return 0;
}

/* The Start comes last, so no client has been answered in a session that a crash could lose. */
static int start_worker(struct session *session, int connection, const Vb__Link__Held *held)
{
	struct sessions *sessions = session->sessions;
	_cleanup_(closep) int fabric_fd = -1;
	_cleanup_(closep) int traffic_fd = -1;
	int r = 0;

	if (config_has_soft_device(sessions->tenants->config))
		r = fd_reserve_open_pair(&session->fabric_socket, &fabric_fd);
	if (r < 0)
		return r;
	traffic_fd = page_new("traffic", (void **)&session->page);
	if (traffic_fd < 0)
		return traffic_fd;

	r = worker_start(&session->worker, sessions->worker_program, &session->link.fd);
	if (r == 0)
		r = session_watch(session);
	if (r == 0)
		r = store_session(session, connection, traffic_fd);
	if (r == 0)
		r = link_start(session, connection, fabric_fd, traffic_fd, held);
	return r < 0 ? r : health_check_brief(session);
}

static int make_session(struct sessions *sessions, struct tenant *tenant, struct session **out)
{
	struct record *record;
	const int r = record_new(&record);

	if (r < 0)
		return r;
	*out = session_new(sessions, tenant, record, records_new_id());
	return *out ? 0 : -ENOMEM;
}

int session_start(struct sessions *sessions, int connection, struct identity *peer,
		  struct receipt *receipt)
{
	_cleanup_(session_discardp) struct session *session = NULL;
	int r = make_session(sessions, container_of(receipt->account, struct tenant, account),
			     &session);

	if (r < 0)
		return r;
	record_set_client(session->record, peer);
	r = start_worker(session, connection, NULL);
	if (r < 0)
		return r;
	session->connection = connection;
	session->peer = identity_take(peer);
	session->receipt.charged = receipt->charged;
	receipt->charged = (struct amounts){};

	log_limited(&session->log, LOG_DEBUG, "started for pid %d (%s) of uid %u", peer->pid,
		    peer->process, peer->uid);
	session_enlist(TAKE_PTR(session));
	return 0;
}

int session_start_held(struct sessions *sessions, struct tenant *tenant, const Vb__Link__Held *held,
		       struct session **out, struct refusal *refusal)
{
	static const struct amounts one_session = { { [VB__RESOURCE__SESSIONS] = 1 } };
	_cleanup_(session_discardp) struct session *session = NULL;
	int r = make_session(sessions, tenant, &session);

	if (r < 0)
		return launch_refuse(-r, refusal);
	session->is_held = true;
	session->state = SESSION_BUILDING;
	r = ledger_charge(&session->receipt, &one_session, refusal);
	if (r < 0)
		return r;
	r = tenant_open_clocks(tenant);
	if (r == 0)
		r = start_worker(session, -1, held);
	if (r < 0)
		return launch_refuse(-r, refusal);

	log_limited(&session->log, LOG_DEBUG, "started, to be held");
	session_enlist(session);
	*out = TAKE_PTR(session);
	return 0;
}

/* Taking over */

DEFINE_CLEANUP(struct session *, session_free)

/* Until its sessions have gone, one that is removed or damaged keeps the limits that it had. */
static void recall_policy(struct tenant *tenant, const struct record_policy *policy)
{
	if (!tenant || !tenant->is_removed)
		return;
	record_read(policy->limits, tenant->config->limits.of, RESOURCE_COUNT);
	record_read(policy->rates, tenant->config->rates, RATE_COUNT);
	tenant->account.limits = tenant->config->limits;
}

static struct tenant *recall_tenant(struct tenants *tenants, const struct record *record)
{
	struct tenant *tenant = tenants_recall(tenants, record->tenant);

	if (tenant) {
		recall_policy(tenant, &record->own);
		recall_policy(tenant->parent, &record->parent);
	}
	return tenant;
}

/* A debt at the old rate may be hours long. */
static void forgive_debts(struct tenant *tenant, const _Atomic uint64_t *old_rates)
{
	for (Vb__Rate rate = 0; tenant && rate < RATE_COUNT; rate++)
		if (tenant->config->rates[rate] != old_rates[rate])
			atomic_store(&tenant->clocks->spent_until[rate], 0);
}

static int recall_client(struct session *session)
{
	const struct record *record = session->record;
	int r;

	if (session->connection < 0)
		return 0;
	r = identity_read_credentials(session->connection, &session->peer);
	memcpy(session->peer.process, record->process, sizeof(record->process) - 1);
	memcpy(session->peer.cgroup, record->cgroup, sizeof(record->cgroup) - 1);
	return r;
}

/* The session's counts go on, and its tenant's start again from 0. */
static int recall_traffic(struct session *session, int fd)
{
	const int r = page_map(fd, (void **)&session->page);

	if (r < 0)
		return r;
	session->traffic.sent_messages = session->page->traffic.sent_messages;
	session->traffic.sent_bytes = session->page->traffic.sent_bytes;
	session->traffic.received_messages = session->page->traffic.received_messages;
	session->traffic.received_bytes = session->page->traffic.received_bytes;
	return 0;
}

/* -EBADF if the store has lost one that the session cannot do without. */
static int take_descriptors(struct session *session)
{
	const struct record *record = session->record;
	_cleanup_(closep) int traffic_fd = record_take(record, RECORD_TRAFFIC);
	int r;

	session->worker.pidfd = record_take(record, RECORD_PROCESS);
	session->link.fd = record_take(record, RECORD_LINK);
	session->fabric_socket = record_take(record, RECORD_FABRIC);
	session->worker.thread_gate.fd = record_take(record, RECORD_THREAD_GATE);
	session->connection = record_take(record, RECORD_CONNECTION);
	if (session->worker.pidfd < 0 || session->link.fd < 0 || traffic_fd < 0 ||
	    (session->connection < 0 && !record->is_held))
		return -EBADF;

	r = recall_traffic(session, traffic_fd);
	if (r == 0)
		r = recall_client(session);
	return r < 0 ? r : session_watch(session);
}

static void carry_on(struct session *session)
{
	const struct record *record = session->record;
	struct tenant *tenant = session->tenant;
	struct amounts charged;

	session->worker.pid = record->worker;
	session->is_held = record->is_held;
	if (record->is_held && !record->is_ready)
		session->state = SESSION_BUILDING;
	session->link.state = LINK_OWED_RESUME;
	record_read(record->held, charged.of, RESOURCE_COUNT);
	ledger_restore(&session->receipt, &charged);
	forgive_debts(tenant, record->own.rates);
	forgive_debts(tenant->parent, record->parent.rates);
	session_enlist(session);

	if (record->is_ending)
		session_end(session, "the session was ending when verbsd restarted; connect again");
	else if (record->is_provisioned !=
		 (tenant->provision && tenant->provision->state != PROVISION_LEAVING))
		session_end(session,
			    "the session's provision is gone; ask the operator for another");
	else
		session_reconfigure(session);
}

/* Its client sees the hang-up no sooner than its worker has gone, as from any other session. */
static void abandon(struct session *session)
{
	/* Without its pidfd, the end of the worker's link says that it has gone. */
	struct pollfd gone = session->worker.pidfd >= 0
				     ? (struct pollfd){ session->worker.pidfd, POLLIN }
				     : (struct pollfd){ session->link.fd };

	log_limited(
		&session->log, LOG_ERR,
		"the service manager did not keep its descriptors, so it ends; raise FileDescriptorStoreMax= to that of the shipped verbsd.service");
	if (session->connection >= 0)
		session_send_farewell(
			session->connection, ECONNRESET,
			"verbsd lost this session in a restart; connect again, and tell the operator");
	worker_kill(&session->worker);
	shutdown(session->link.fd, SHUT_WR);
	/* A worker that is slow hangs up by itself, since it has the connection too. */
	if (poll(&gone, 1, WORKER_EXIT_SECONDS * 1000) != 1 && session->connection >= 0)
		nowait_close(take_fd(&session->connection));
	session_discard(session);
}

static int resume(struct sessions *sessions, struct record *record)
{
	_cleanup_(session_freep) struct session *session = NULL;
	struct tenant *tenant = recall_tenant(sessions->tenants, record);
	int r;

	session = tenant ? session_new(sessions, tenant, record, record->id) : NULL;
	if (!session)
		return -ENOMEM;
	r = take_descriptors(session);
	if (r == -EBADF) {
		abandon(TAKE_PTR(session));
		return 0;
	}
	if (r == 0)
		r = tenant_open_clocks(tenant);
	if (r == 0)
		carry_on(TAKE_PTR(session));
	return r;
}

int sessions_resume(struct sessions *sessions, struct reason *reason)
{
	const struct session *session;
	size_t count = 0;

	for (struct record *record = NULL; (record = records_next(record));) {
		const int r = resume(sessions, record);

		if (r < 0)
			return explain(reason, -r,
				       "cannot resume session %" PRIu64
				       ": %s; raise verbsd's limits on descriptors and memory",
				       (uint64_t)record->id, strerror(-r));
	}
	if (aims_resume(sessions) < 0 || claims_resume(sessions) < 0 ||
	    (sessions->fabric && binding_records_recall(sessions->fabric) < 0))
		return explain_no_memory(reason);
	list_for_each(session, &sessions->all, in_sessions)
		count++;
	if (count > 0)
		log_line(LOG_INFO, "sessions resumed: %zu", count);
	return 0;
}
