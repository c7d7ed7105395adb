/* SPDX-License-Identifier: MIT */
/* The supervisor's side of proto/link.proto. */
#include "daemon/supervisor/session/link.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/supervisor/core/events.h"
#include "daemon/supervisor/session/attachment.h"
#include "daemon/supervisor/session/device_files.h"
#include "daemon/supervisor/session/session.h"
#include "proto/frame.h"

/* More than a link's socket buffer holds. */
#define MAX_LAST_WORDS 1024

/* What the supervisor says */

/* The descriptors that go with a message. */
struct enclosures {
	int fds[FRAME_MAX_FDS];
	Vb__Link__Descriptor roles[FRAME_MAX_FDS];
	size_t count;
};

/* It leaves out -1. */
static void enclose(struct enclosures *enclosures, Vb__Link__Descriptor role, int fd)
{
	if (fd < 0)
		return;
	enclosures->roles[enclosures->count] = role;
	enclosures->fds[enclosures->count++] = fd;
}

/* Such a client could do more to the daemon than any worker can. */
static bool is_own_user(int connection)
{
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;

	return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}

static int send_start(const struct session *session, int connection, const Vb__Link__Held *held,
		      struct enclosures *enclosures)
{
	_cleanup_(freep) Vb__Link__Policy *policy = tenant_policy(session->tenant);
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Start start = VB__LINK__START__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	if (!policy)
		return -ENOMEM;
	policy->has_attaches_segments = true;
	policy->attaches_segments = is_own_user(connection) && !opener_can_start();
	hello.version = LINK_VERSION;
	start.hello = &hello;
	start.session = session->id;
	start.policy = policy;
	start.held = (Vb__Link__Held *)held;
	start.descriptors = enclosures->roles;
	start.n_descriptors = enclosures->count;
	message.body_case = VB__LINK__TO_WORKER__BODY_START;
	message.start = &start;
	return frame_send(session->link.fd, &message, enclosures->fds, enclosures->count,
			  MSG_DONTWAIT);
}

int link_start(struct session *session, int connection, int fabric_fd, int traffic_fd,
	       const Vb__Link__Held *held)
{
	struct enclosures enclosures = {};

	enclose(&enclosures, VB__LINK__DESCRIPTOR__CONNECTION, connection);
	enclose(&enclosures, VB__LINK__DESCRIPTOR__FABRIC, fabric_fd);
	enclose(&enclosures, VB__LINK__DESCRIPTOR__CLOCKS, session->tenant->clocks_fd);
	if (session->tenant->parent)
		enclose(&enclosures, VB__LINK__DESCRIPTOR__PARENT_CLOCKS,
			session->tenant->parent->clocks_fd);
	enclose(&enclosures, VB__LINK__DESCRIPTOR__TRAFFIC, traffic_fd);
	return send_start(session, connection, held, &enclosures);
}

/* From here on, -EPROTO comes with a clause that says what the worker did wrong. */
static int tell(const struct session *session, const Vb__Link__ToWorker *message,
		struct reason *violation)
{
	const int r = frame_send(session->link.fd, message, NULL, 0, MSG_DONTWAIT);

	/* A worker that is leaving needs no answer, and may have more to say. */
	if (r == 0 || r == -EPIPE || r == -ECONNRESET)
		return 0;
	if (r == -EAGAIN)
		return explain(violation, EPROTO, "it did not read its link");
	return explain(violation, EPROTO, "its link failed: %s", frame_strerror(r));
}

/* `fd` stays the caller's, or is a negative errno. */
static int send_opened(const struct session *session, int fd, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Opened opened = VB__LINK__OPENED__INIT;
	int r = fd;

	message.body_case = VB__LINK__TO_WORKER__BODY_OPENED;
	message.opened = &opened;
	if (fd >= 0)
		r = frame_send(session->link.fd, &message, &fd, 1, MSG_DONTWAIT);
	if (r >= 0)
		return 0;
	/* Also if the descriptor cannot be sent: our own want must not end the session. */
	opened.has_error = true;
	opened.error = (uint32_t)-r;
	return tell(session, &message, violation);
}

/* Grants a Hold or an Aim if `refusal` is NULL. */
static int send_verdict(const struct session *session, bool wants_use,
			const struct refusal *refusal, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Verdict verdict = VB__LINK__VERDICT__INIT;
	Vb__Refusal answer = VB__REFUSAL__INIT;

	if (refusal) {
		answer.error = (uint32_t)refusal->error;
		answer.reason = (char *)refusal->reason.text;
		verdict.refusal = &answer;
	}
	verdict.tenant_use = session->tenant->account.used.of;
	verdict.n_tenant_use = wants_use ? RESOURCE_COUNT : 0;
	/* Above a limit that has been lowered, what is given back must not be taken again. */
	verdict.has_allows_surplus = true;
	verdict.allows_surplus = ledger_is_within_limits(&session->tenant->account);
	message.body_case = VB__LINK__TO_WORKER__BODY_VERDICT;
	message.verdict = &verdict;
	return tell(session, &message, violation);
}

static int grant_with_advance(const struct session *session, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Verdict verdict = VB__LINK__VERDICT__INIT;

	verdict.has_allows_surplus = verdict.allows_surplus = true;
	verdict.has_advances = verdict.advances = true;
	message.body_case = VB__LINK__TO_WORKER__BODY_VERDICT;
	message.verdict = &verdict;
	return tell(session, &message, violation);
}

static int grant_claim(const struct session *session, uint32_t port, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Verdict verdict = VB__LINK__VERDICT__INIT;

	verdict.has_port = true;
	verdict.port = port;
	message.body_case = VB__LINK__TO_WORKER__BODY_VERDICT;
	message.verdict = &verdict;
	return tell(session, &message, violation);
}

static int grant_aim(struct session *session, struct reason *violation)
{
	aims_grant(session);
	return send_verdict(session, false, NULL, violation);
}

static int send_stop(struct session *session, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__QpName qp = VB__LINK__QP_NAME__INIT;

	aims_take_stop(session, &qp);
	message.body_case = VB__LINK__TO_WORKER__BODY_STOP;
	message.stop = &qp;
	return tell(session, &message, violation);
}

static int send_policy(struct session *session, struct reason *violation)
{
	_cleanup_(freep) Vb__Link__Policy *policy = tenant_policy(session->tenant);
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;

	if (!policy)
		return explain(violation, EPROTO, "there was no memory for its new policy");
	session->link.is_owed_policy = false;
	message.body_case = VB__LINK__TO_WORKER__BODY_POLICY;
	message.policy = policy;
	return tell(session, &message, violation);
}

/* NULL if none waits. */
static struct inquiry *first_inquiry(const struct session *session)
{
	const struct list *inquiries = &session->link.inquiries;

	return list_is_empty(inquiries)
		       ? NULL
		       : container_of(inquiries->next, struct inquiry, in_inquiries);
}

static int send_describe(struct session *session, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Describe describe = VB__LINK__DESCRIBE__INIT;
	struct inquiry *inquiry = first_inquiry(session);

	session->link.owes_inventory = inquiry->was_sent = true;
	describe.has_cursor = inquiry->has_cursor;
	describe.cursor = inquiry->cursor;
	message.body_case = VB__LINK__TO_WORKER__BODY_DESCRIBE;
	message.describe = &describe;
	return tell(session, &message, violation);
}

static int send_attach(struct session *session, _unused_ struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Attach attach = VB__LINK__ATTACH__INIT;
	int r;

	message.body_case = VB__LINK__TO_WORKER__BODY_ATTACH;
	message.attach = &attach;
	r = attachment_begin(session);
	if (r == 0)
		r = frame_send(session->link.fd, &message, &session->connection, 1, MSG_DONTWAIT);
	if (r < 0 && r != -EPIPE && r != -ECONNRESET) {
		/* Our own want must not cost the session its objects. */
		session_send_farewell(session->connection, -r,
				      "verbsd is short of descriptors or memory; try again");
		attachment_end(session);
		session_announce(session, &(const struct session_change){ SESSION_TURNED_AWAY });
		return 0;
	}
	session_announce(session, &(const struct session_change){ SESSION_ATTACHED });
	return 0;
}

static int send_resume(struct session *session, struct reason *violation)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Resume resume = VB__LINK__RESUME__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	session->link.state = LINK_AWAITS_RESUMED;
	hello.version = LINK_VERSION;
	resume.hello = &hello;
	resume.serial = records_serial();
	message.body_case = VB__LINK__TO_WORKER__BODY_RESUME;
	message.resume = &resume;
	return tell(session, &message, violation);
}

typedef int sender(struct session *session, struct reason *violation);

static sender *next_owed(const struct session *session)
{
	if (session->link.state == LINK_OWED_RESUME)
		return send_resume;
	if (session->link.is_owed_policy)
		return send_policy;
	if (session->link.state != LINK_OPEN)
		return NULL;
	if (aims_stop_is_due(session))
		return send_stop;
	if (aims_verdict_is_due(session))
		return grant_aim;
	if (health_check_is_due(session))
		return health_check_send;
	if (attachment_is_due(session))
		return send_attach;
	return first_inquiry(session) && !session->link.owes_inventory ? send_describe : NULL;
}

/* What does not fit waits for `writable` to fire. */
static int send_all_owed(struct session *session, struct reason *violation)
{
	int r = 0;

	for (sender *send_owed; r == 0 && (send_owed = next_owed(session));) {
		/* That leaves room for a Verdict too. */
		if (socket_has_room(session->link.fd))
			r = send_owed(session, violation);
		else if (event_add(session->link.writable, NULL) < 0)
			r = explain(violation, EPROTO, "its link could not be watched");
		else
			break;
	}
	return r;
}

void link_flush(struct session *session)
{
	struct reason violation;

	if (session->worker.state == WORKER_LIVE && send_all_owed(session, &violation) < 0)
		session_kill(session, violation.text);
}

void link_inquire(struct session *session, struct inquiry *inquiry)
{
	inquiry->was_sent = false;
	list_append(&session->link.inquiries, &inquiry->in_inquiries);
	link_flush(session);
}

/* What the worker says */

static int take_hello(struct session *session, const Vb__Hello *hello, struct reason *violation)
{
	if (session->link.version > 0)
		return explain(violation, EPROTO, "it said hello twice");
	if (hello->version < 1 || hello->version > LINK_VERSION)
		return explain(violation, EPROTO, "it answered with version %u", hello->version);
	session->link.version = hello->version;
	return 0;
}

/* The inquiry that it answers may have been withdrawn. */
static int take_inventory(struct session *session, Vb__Inventory *inventory,
			  struct reason *violation)
{
	struct inquiry *inquiry = first_inquiry(session);

	if (!session->link.owes_inventory)
		return explain(violation, EPROTO, "it described itself unasked");
	if (inventory->n_objects > LINK_INVENTORY_OBJECTS)
		return explain(violation, EPROTO, "it described too many objects at once");
	session->link.owes_inventory = false;
	if (inquiry && inquiry->was_sent) {
		list_remove(&inquiry->in_inquiries);
		inquiry->answer(inquiry, session, inventory);
	}
	return send_all_owed(session, violation);
}

/* What no limit forbade is the program's own business, and is logged for debugging only. */
static void note_refusal(struct session *session, const struct refusal *refusal)
{
	refusal_file_add(&session->tenant->refusals, session->id, &session->peer, refusal);
	log_refusal(&session->log, *refusal->key ? LOG_NOTICE : LOG_DEBUG, refusal);
}

/* A key that we do not know is dropped, or a worker could make up counts without end. */
static void take_key(const struct tenant *tenant, const char *name, struct refusal *refusal)
{
	const struct config_key *key = name ? config_find_key(name, strlen(name)) : NULL;

	if (!key || strcmp(name, key->name) != 0)
		return;
	snprintf(refusal->key, sizeof(refusal->key), "%s", key->name);
	if (key->kind == KEY_RATE)
		refusal->limit = *tenant_config_limit(tenant->config, key);
}

static int read_refusal(const Vb__Refusal *said, struct refusal *refusal, struct reason *violation)
{
	*refusal = (struct refusal){ .error = (int)said->error };
	if (said->error == 0 || said->error > MAX_ERRNO)
		return explain(violation, EPROTO, "it reported a refusal with error %u",
			       said->error);
	explain(&refusal->reason, refusal->error, "%s", said->reason);
	return 0;
}

static void note_ready(struct session *session)
{
	session->record->is_ready = true;
	if (session->state == SESSION_BUILDING)
		session->state = SESSION_RUNNING;
	session_announce(session, &(const struct session_change){ SESSION_READY });
}

static void note_detached(struct session *session)
{
	attachment_end(session);
	session_announce(session, &(const struct session_change){ SESSION_DETACHED });
}

static int take_ready(struct session *session, const Vb__Link__Ready *ready,
		      struct reason *violation)
{
	struct refusal refusal;

	if (!session->is_held || session->record->is_ready)
		return explain(violation, EPROTO, "it said that it was ready, unasked");
	if (!ready->refusal) {
		note_ready(session);
		return send_all_owed(session, violation);
	}
	if (read_refusal(ready->refusal, &refusal, violation) < 0)
		return -EPROTO;
	attachment_refuse(session, refusal.error, refusal.reason.text);
	session_end(session, refusal.reason.text);
	session_announce(session, &(const struct session_change){ SESSION_REFUSED, &refusal,
								  ready->has_object ? ready->object
										    : SIZE_MAX });
	return 0;
}

static int take_detached(struct session *session, struct reason *violation)
{
	if (!session->is_held || session->connection < 0)
		return explain(violation, EPROTO, "it said that a client had gone, and had none");
	note_detached(session);
	return send_all_owed(session, violation);
}

static int take_lost(const struct session *session, const Vb__Link__Lost *lost,
		     struct reason *violation)
{
	if (!session->is_held)
		return explain(violation, EPROTO, "it spoke of held objects, and has none");
	session_announce(session,
			 &(const struct session_change){ SESSION_LOST, .device = lost->device });
	return 0;
}

static int take_resumed(struct session *session, const Vb__Link__Resumed *resumed,
			struct reason *violation)
{
	if (session->link.state == LINK_OPEN)
		return explain(violation, EPROTO, "it resumed unasked");
	if (resumed->serial != records_serial())
		return 0;
	session->link.state = LINK_OPEN;
	if (take_hello(session, resumed->hello, violation) < 0)
		return -EPROTO;

	if (session->is_held && resumed->is_ready && !session->record->is_ready)
		note_ready(session);
	/* Its Detached was lost, or the Attach was never sent. */
	if (session->is_held && !resumed->is_attached && session->connection >= 0) {
		session_send_farewell(session->connection, ECONNRESET,
				      "verbsd restarted; connect again");
		note_detached(session);
	}
	if (resumed->is_attached && (!session->is_held || session->connection < 0))
		return explain(violation, EPROTO, "it had a client of which there is no record");
	/* That ends the last supervisor's faults, and a device may have gone since. */
	health_check_note_reason(session);
	return send_all_owed(session, violation);
}

static int take_checked(struct session *session, const Vb__Link__Checked *checked,
			struct reason *violation)
{
	const int r = health_check_take_answer(session, checked, violation);

	if (r < 0)
		return r;
	session_note_check(session);
	return session->worker.state != WORKER_LIVE ? 0 : send_all_owed(session, violation);
}

static int take_refused(struct session *session, const Vb__Link__Refused *refused,
			struct reason *violation)
{
	struct refusal refusal;

	if (read_refusal(refused->refusal, &refusal, violation) < 0)
		return -EPROTO;
	if (refused->origin == VB__ORIGIN__ORIGIN_DAEMON) {
		take_key(session->tenant, refused->limit, &refusal);
		note_refusal(session, &refusal);
		return 0;
	}

	/* These stay out of the log, where they would use up the session's lines. */
	refusal.origin = refused->origin == VB__ORIGIN__ORIGIN_COMPLETION
				 ? refused->origin
				 : VB__ORIGIN__ORIGIN_PROGRAM;
	refusal_file_add(&session->tenant->refusals, session->id, &session->peer, &refusal);
	return 0;
}

static int take_hold(struct session *session, const Vb__Link__Hold *hold, struct reason *violation)
{
	const struct amounts wanted = amounts_from_list(hold->amounts, hold->n_amounts);
	const uint64_t pinned = session->receipt.charged.of[VB__RESOURCE__PINNED];
	struct refusal refusal;

	if (session->link.version == 0)
		return explain(violation, EPROTO, "it asked for resources before it said hello");
	if (wanted.of[VB__RESOURCE__SESSIONS] != 1)
		return explain(violation, EPROTO, "it did not count itself as one session");

	if (hold->wants_use)
		sessions_take_surplus(session->sessions, session->tenant);
	if (session_charge(session, &wanted, &refusal) == 0) {
		session->compliance.pinning = MAX(wanted.of[VB__RESOURCE__PINNED], pinned) - pinned;
		if (!hold->wants_use && session_advance(session))
			return grant_with_advance(session, violation);
		return send_verdict(session, hold->wants_use, NULL, violation);
	}

	note_refusal(session, &refusal);
	return send_verdict(session, hold->wants_use, &refusal, violation);
}

static int take_aim(struct session *session, const Vb__Link__Aim *aim, struct reason *violation)
{
	struct refusal refusal;

	if (aim_check_form(session, aim, violation) < 0)
		return -EPROTO;
	/* The last words of a worker that has gone must stop nobody's QP. */
	if (session->worker.pid == 0)
		return 0;
	if (aim_request(session, aim, &refusal) == 0)
		return send_all_owed(session, violation);
	note_refusal(session, &refusal);
	return send_verdict(session, false, &refusal, violation);
}

static int take_claim(struct session *session, const Vb__Link__Claim *claim,
		      struct reason *violation)
{
	struct refusal refusal;
	int r;

	if (claim_check_form(session, claim, violation) < 0)
		return -EPROTO;
	r = claim_request(session, claim, &refusal);
	if (r >= 0)
		return grant_claim(session, (uint32_t)r, violation);
	note_refusal(session, &refusal);
	return send_verdict(session, false, &refusal, violation);
}

static int take_stopped(struct session *session, const Vb__Link__Stopped *stopped,
			struct reason *violation)
{
	aim_note_stopped(session, stopped);
	return send_all_owed(session, violation);
}

static int take_open(const struct session *session, const Vb__Link__Open *open,
		     struct reason *violation)
{
	_cleanup_(freep) Vb__Link__Policy *policy = tenant_policy(session->tenant);
	_cleanup_(closep) int fd = -EACCES;

	if (!policy)
		fd = -ENOMEM;
	else if (strcmp(open->path, LINK_OPENER) == 0)
		fd = opener_call(&session->sessions->opener, &session->peer);
	else if (tenant_is_open(session->tenant))
		fd = device_file_open(policy, open->path);
	return send_opened(session, fd, violation);
}

/* What is more urgent than LOG_ERR would reach every terminal. */
static int take_log(struct session *session, const Vb__Link__Log *line)
{
	const uint32_t priority = MIN(line->priority, LOG_DEBUG);

	log_limited(&session->log, (int)MAX(priority, LOG_ERR), "%s", line->text);
	return 0;
}

/* Resumed says what these did, and the worker repeats a question that still matters. */
static bool is_outdated(const struct session *session, Vb__Link__ToSupervisor__BodyCase body)
{
	return session->link.state != LINK_OPEN && body != VB__LINK__TO_SUPERVISOR__BODY_RESUMED &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_LOG &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_STOPPED &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_DISCONNECTED &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_REFUSED;
}

/* One message. Also returns -EAGAIN if none waits, and -ECONNRESET if the link has hung up. */
static int serve(struct session *session, struct reason *violation)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const Vb__Link__ToSupervisor *message;
	const int r =
		frame_receive_plain(session->link.fd, &vb__link__to_supervisor__descriptor, &frame);

	if (r == -EAGAIN || r == -ECONNRESET)
		return r;
	if (r == -EPERM)
		return explain(violation, EPROTO, "it sent a descriptor");
	if (r < 0)
		return explain(violation, EPROTO, "%s", frame_strerror(r));

	message = frame.message;
	if (is_outdated(session, message->body_case))
		return 0;
	switch (message->body_case) {
	case VB__LINK__TO_SUPERVISOR__BODY_HELLO:
		return take_hello(session, message->hello, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_HOLD:
		return take_hold(session, message->hold, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_OPEN:
		return take_open(session, message->open, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_AIM:
		return take_aim(session, message->aim, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_CLAIM:
		return take_claim(session, message->claim, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_STOPPED:
		return take_stopped(session, message->stopped, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_DISCONNECTED:
		aim_note_disconnected(session, message->disconnected);
		return 0;
	case VB__LINK__TO_SUPERVISOR__BODY_LOG:
		return take_log(session, message->log);
	case VB__LINK__TO_SUPERVISOR__BODY_REFUSED:
		return take_refused(session, message->refused, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_INVENTORY:
		return take_inventory(session, message->inventory, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_READY:
		return take_ready(session, message->ready, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_DETACHED:
		return take_detached(session, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_LOST:
		return take_lost(session, message->lost, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_CHECKED:
		return take_checked(session, message->checked, violation);
	case VB__LINK__TO_SUPERVISOR__BODY_RESUMED:
		return take_resumed(session, message->resumed, violation);
	default:
		return explain(violation, EPROTO, "it sent an unknown message");
	}
}

void link_read_last_words(struct session *session)
{
	struct reason violation;

	for (int i = 0; i < MAX_LAST_WORDS; i++)
		if (serve(session, &violation) < 0)
			break;
}

/* One message at a time, so that no worker can starve the rest. */
static void on_readable(_unused_ int fd, _unused_ short what, void *data)
{
	struct session *session = data;
	struct reason violation;
	const int r = serve(session, &violation);

	if (r == -ECONNRESET) {
		event_del(session->link.readable);
		worker_expect_exit(&session->worker);
	} else if (r < 0 && r != -EAGAIN) {
		session_kill(session, violation.text);
	}
}

static void on_writable(_unused_ int fd, _unused_ short what, void *session)
{
	link_flush(session);
}

int link_watch(struct session *session)
{
	struct event_base *events = session->sessions->events;
	struct link *link = &session->link;

	link->readable = event_new(events, link->fd, EV_READ | EV_PERSIST, on_readable, session);
	link->writable = event_new(events, link->fd, EV_WRITE, on_writable, session);
	if (!link->readable || !link->writable || event_add(link->readable, NULL) < 0)
		return -ENOMEM;
	return 0;
}
