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
#include "daemon/supervisor/fabric.h"
#include "daemon/supervisor/link.h"
#include "daemon/supervisor/page.h"
#include "daemon/supervisor/spawn.h"
#include "proto/client.pb-c.h"
#include "proto/frame.h"

/* More than a link's socket buffer holds. */
#define MAX_LAST_WORDS 1024

static const struct timeval exit_grace = { .tv_sec = 3 };

DEFINE_CLEANUP(struct session *, session_free)

static void send_farewell(int connection, int error, const char *reason)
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
	if (!session->said_farewell)
		send_farewell(session->connection, ECONNRESET, reason);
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

static void kill_worker(struct session *session, const char *offence)
{
	struct reason what;

	explain(&what, ECONNRESET, "it was killed because %s", offence);
	report_failure(session, what.text);
	session->is_killed = true;
	event_del(session->link_readable);
	event_del(session->exit_deadline);
	kill(session->worker, SIGKILL);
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

static int watch_link(struct session *session)
{
	struct event_base *events = session->supervisor->events;

	session->link_readable = event_new(events, session->worker_link, EV_READ | EV_PERSIST,
					   on_link_readable, session);
	session->exit_deadline = evtimer_new(events, on_exit_deadline, session);
	if (!session->link_readable || !session->exit_deadline ||
	    event_add(session->link_readable, NULL) < 0)
		return -ENOMEM;
	return 0;
}

/* The process comes last, so a failure leaves none to wait for. */
static int start_worker(struct session *session, int connection)
{
	struct supervisor *supervisor = session->supervisor;
	_cleanup_(closep) int far_end = -1;
	_cleanup_(closep) int fabric_fd = -1;
	int ends[2], r;

	if (!session->tenant->clocks)
		session->tenant->clocks_fd = page_new("rates", (void **)&session->tenant->clocks);
	if (session->tenant->clocks_fd < 0)
		return session->tenant->clocks_fd;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	session->worker_link = ends[0];
	far_end = ends[1];

	r = watch_link(session);
	if (r == 0 && supervisor->fabric)
		r = fabric_port_new(supervisor->fabric, &fabric_fd, &session->port);
	if (r == 0)
		r = link_start(session, connection, fabric_fd);
	if (r == 0)
		r = spawn_worker(supervisor->worker_path, far_end, &session->worker);
	return r;
}

static int explain_no_worker(int error, struct reason *reason)
{
	const char *cure = "check its installation";

	if (error == EMFILE || error == ENFILE || error == ETOOMANYREFS)
		cure = "raise its RLIMIT_NOFILE";
	else if (error == EAGAIN || error == ENOMEM)
		cure = "raise its limits on processes and memory";
	return explain(reason, error,
		       "verbsd cannot start a worker: %s; try again, or ask the operator to %s",
		       strerror(error), cure);
}

static struct account *find_account(struct supervisor *supervisor, const struct identity *peer)
{
	const struct tenant_config *config = config_match(supervisor->config, peer);

	for (size_t i = 0; i < supervisor->n_tenants; i++)
		if (supervisor->tenants[i].config == config)
			return &supervisor->tenants[i].account;
	return NULL;
}

static struct session *session_new(struct supervisor *supervisor, struct account *account,
				   const struct identity *peer)
{
	struct session *session = malloc(sizeof(*session));
	const uint64_t id = supervisor->last_session_id + 1;

	if (!session)
		return NULL;
	*session = (struct session){
		.supervisor = supervisor,
		.tenant = container_of(account, struct tenant, account),
		.id = id,
		.started_usec = clock_read(CLOCK_REALTIME) / NSEC_PER_USEC,
		.peer = { .uid = peer->uid, .pid = peer->pid },
		.receipt.account = account,
		.log = { id, account->tenant, peer->uid, peer->pid },
		.connection = -1,
		.worker_link = -1,
	};
	memcpy(session->peer.process, peer->process, sizeof(peer->process));
	list_append(&supervisor->sessions, &session->link);
	return session;
}

static int admit(void *data, int connection, const struct identity *peer, struct reason *reason)
{
	static const struct amounts one_session = { { [VB__RESOURCE__SESSIONS] = 1 } };
	struct supervisor *supervisor = data;
	struct account *account = find_account(supervisor, peer);
	_cleanup_(session_freep) struct session *session = NULL;
	int r;

	if (!account)
		return explain(
			reason, EACCES,
			"uid %u is in no tenant of verbsd; ask the operator to add it to the users, or one of its groups to the groups, of a [tenant] in verbsd.conf",
			peer->uid);
	session = session_new(supervisor, account, peer);
	if (!session)
		return explain_no_memory(reason);
	r = ledger_hold(&session->receipt, &one_session, reason);
	if (r < 0)
		return r;
	r = start_worker(session, connection);
	if (r < 0)
		return explain_no_worker(-r, reason);

	log_limited(&session->log, LOG_DEBUG, "started for pid %d (%s) of uid %u", peer->pid,
		    peer->process, peer->uid);
	supervisor->last_session_id = session->id;
	TAKE_PTR(session)->connection = connection;
	return 0;
}

const struct service session_service = { "socket", 0666, admit, send_farewell };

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

void session_reaped(struct session *session, int status)
{
	session->worker = 0;
	if (!session->is_killed) {
		read_last_words(session);
		judge_exit(session, status);
	}
	log_flush(&session->log);
	log_limited(&session->log, LOG_DEBUG, "ended");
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
	if (session->exit_deadline)
		event_free(session->exit_deadline);
	if (session->port)
		fabric_port_free(session->port);
	closep(&session->worker_link);
	page_free(session->traffic_page);
	ledger_release(&session->receipt);
	list_remove(&session->link);

	/* A copy of it may be in flight somewhere, so closing alone might not hang up. */
	if (session->connection >= 0)
		shutdown(session->connection, SHUT_RDWR);
	closep(&session->connection);
	free(session);
}
