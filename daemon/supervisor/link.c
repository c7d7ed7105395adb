/* SPDX-License-Identifier: MIT */
/* The supervisor's side of proto/link.proto. */
#include "daemon/supervisor/link.h"

#include <errno.h>
#include <event2/event.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/supervisor/attachment.h"
#include "proto/frame.h"

#define MAX_ERRNO 4095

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

static int send_start(const struct session *session, const Vb__Link__Held *held,
		      struct enclosures *enclosures)
{
	_cleanup_(freep) Vb__Link__Policy *policy =
		tenant_policy(session->tenant, session->supervisor->config);
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Start start = VB__LINK__START__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	if (!policy)
		return -ENOMEM;
	hello.version = PROTOCOL_VERSION;
	start.hello = &hello;
	start.session = session->id;
	start.policy = policy;
	start.held = (Vb__Link__Held *)held;
	start.descriptors = enclosures->roles;
	start.n_descriptors = enclosures->count;
	message.body_case = VB__LINK__TO_WORKER__BODY_START;
	message.start = &start;
	return frame_send(session->worker_link, &message, enclosures->fds, enclosures->count,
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
	return send_start(session, held, &enclosures);
}

static int take_hello(struct session *session, const Vb__Hello *hello, struct reason *offence)
{
	if (session->worker_said_hello)
		return explain(offence, EPROTO, "it said hello twice");
	if (hello->version < 1 || hello->version > PROTOCOL_VERSION)
		return explain(offence, EPROTO, "it answered with version %u", hello->version);
	session->worker_said_hello = true;
	return 0;
}

static int tell(const struct session *session, const Vb__Link__ToWorker *message,
		struct reason *offence)
{
	const int r = frame_send(session->worker_link, message, NULL, 0, MSG_DONTWAIT);

	/* A worker that is leaving needs no answer, and may have more to say. */
	if (r == 0 || r == -EPIPE || r == -ECONNRESET)
		return 0;
	if (r == -EAGAIN)
		return explain(offence, EPROTO, "it did not read its link");
	return explain(offence, EPROTO, "its link failed: %s", frame_strerror(r));
}

static int send_verdict(const struct session *session, const Vb__Link__Hold *hold,
			Vb__Refusal *refusal, struct reason *offence)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Verdict verdict = VB__LINK__VERDICT__INIT;

	verdict.refusal = refusal;
	verdict.tenant_use = session->tenant->account.used.of;
	verdict.n_tenant_use = hold->wants_use ? RESOURCE_COUNT : 0;
	message.body_case = VB__LINK__TO_WORKER__BODY_VERDICT;
	message.verdict = &verdict;
	return tell(session, &message, offence);
}

static int send_policy(struct session *session, struct reason *offence)
{
	_cleanup_(freep) Vb__Link__Policy *policy =
		tenant_policy(session->tenant, session->supervisor->config);
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;

	if (!policy)
		return explain(offence, EPROTO, "there was no memory for its new policy");
	session->is_owed_policy = false;
	message.body_case = VB__LINK__TO_WORKER__BODY_POLICY;
	message.policy = policy;
	return tell(session, &message, offence);
}

static struct inquiry *first_inquiry(const struct session *session)
{
	return list_is_empty(&session->inquiries)
		       ? NULL
		       : container_of(session->inquiries.next, struct inquiry, link);
}

static int send_describe(struct session *session, struct reason *offence)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Describe describe = VB__LINK__DESCRIBE__INIT;
	struct inquiry *inquiry = first_inquiry(session);

	session->owes_inventory = inquiry->was_sent = true;
	describe.has_cursor = inquiry->has_cursor;
	describe.cursor = inquiry->cursor;
	message.body_case = VB__LINK__TO_WORKER__BODY_DESCRIBE;
	message.describe = &describe;
	return tell(session, &message, offence);
}

static int send_attach(struct session *session, _unused_ struct reason *offence)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Attach attach = VB__LINK__ATTACH__INIT;
	int r;

	message.body_case = VB__LINK__TO_WORKER__BODY_ATTACH;
	message.attach = &attach;
	r = attachment_begin(session);
	if (r == 0)
		r = frame_send(session->worker_link, &message, &session->connection, 1,
			       MSG_DONTWAIT);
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

static int send_resume(struct session *session, struct reason *offence)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Resume resume = VB__LINK__RESUME__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	session->is_owed_resume = false;
	hello.version = PROTOCOL_VERSION;
	resume.hello = &hello;
	resume.serial = records_serial();
	message.body_case = VB__LINK__TO_WORKER__BODY_RESUME;
	message.resume = &resume;
	return tell(session, &message, offence);
}

typedef int sender(struct session *session, struct reason *offence);

static sender *next_owed(const struct session *session)
{
	if (session->is_owed_resume)
		return send_resume;
	if (session->is_owed_policy)
		return send_policy;
	if (session->is_resuming)
		return NULL;
	if (checkup_is_due(session))
		return checkup_send;
	if (attachment_is_due(session) && !session->is_ending)
		return send_attach;
	return first_inquiry(session) && !session->owes_inventory ? send_describe : NULL;
}

/* A socket polls as writable while it is at most a quarter full, which leaves room for a Verdict.
 */
static bool has_room(const struct session *session)
{
	return poll(&(struct pollfd){ session->worker_link, POLLOUT }, 1, 0) == 1;
}

int link_flush(struct session *session, struct reason *offence)
{
	int r = 0;

	for (sender *send_owed; r == 0 && (send_owed = next_owed(session));) {
		if (has_room(session))
			r = send_owed(session, offence);
		else if (event_add(session->link_writable, NULL) < 0)
			r = explain(offence, EPROTO, "its link could not be watched");
		else
			break;
	}
	return r;
}

/* The inquiry that it answers may have been withdrawn. */
static int take_inventory(struct session *session, Vb__Inventory *inventory, struct reason *offence)
{
	struct inquiry *inquiry = first_inquiry(session);

	if (!session->owes_inventory)
		return explain(offence, EPROTO, "it described itself unasked");
	if (inventory->n_objects > LINK_INVENTORY_OBJECTS)
		return explain(offence, EPROTO, "it described too many objects at once");
	session->owes_inventory = false;
	if (inquiry && inquiry->was_sent) {
		list_remove(&inquiry->link);
		inquiry->answer(inquiry, session, inventory);
	}
	return link_flush(session, offence);
}

/* What no limit forbade is the program's own business, and is logged for debugging only. */
static void note_refusal(struct session *session, const struct refusal *refusal)
{
	refusal_file_add(&session->tenant->refusals, session->id, &session->peer, refusal);
	log_refusal(&session->log, *refusal->key ? LOG_NOTICE : LOG_DEBUG, refusal);
}

/* A key that we do not know is dropped, or a worker could make up counts without end. */
static void take_key(const struct tenant *tenant, const char *key, struct refusal *refusal)
{
	if (!key || !config_is_key(key, strlen(key)) ||
	    key[strspn(key, "abcdefghijklmnopqrstuvwxyz_")])
		return;
	snprintf(refusal->key, sizeof(refusal->key), "%s", key);
	for (Vb__Rate rate = 0; rate < RATE_COUNT; rate++)
		if (strncmp(key, "max_", 4) == 0 && strcmp(key + 4, rate_name(rate)) == 0)
			refusal->limit = tenant->config->rates[rate];
}

static int read_refusal(const Vb__Refusal *said, struct refusal *refusal, struct reason *offence)
{
	*refusal = (struct refusal){ .error = (int)said->error };
	if (said->error == 0 || said->error > MAX_ERRNO)
		return explain(offence, EPROTO, "it reported a refusal with error %u", said->error);
	explain(&refusal->reason, refusal->error, "%s", said->reason);
	return 0;
}

static void note_ready(struct session *session)
{
	session->record->is_ready = session->is_ready = true;
	session_announce(session, &(const struct session_change){ SESSION_READY });
}

static void note_detached(struct session *session)
{
	attachment_end(session);
	session_announce(session, &(const struct session_change){ SESSION_DETACHED });
}

static int take_ready(struct session *session, const Vb__Link__Ready *ready, struct reason *offence)
{
	struct refusal refusal;

	if (!session->is_held || session->is_ready)
		return explain(offence, EPROTO, "it said that it was ready, unasked");
	if (!ready->refusal) {
		note_ready(session);
		return link_flush(session, offence);
	}
	if (read_refusal(ready->refusal, &refusal, offence) < 0)
		return -EPROTO;
	attachment_turn_away(session, refusal.error, refusal.reason.text);
	session_end(session, refusal.reason.text);
	session_announce(session, &(const struct session_change){ SESSION_REFUSED, &refusal,
								  ready->has_object ? ready->object
										    : SIZE_MAX });
	return 0;
}

static int take_detached(struct session *session, struct reason *offence)
{
	if (!session->is_held || session->connection < 0)
		return explain(offence, EPROTO, "it said that a client had gone, and had none");
	note_detached(session);
	return link_flush(session, offence);
}

static int take_resumed(struct session *session, const Vb__Link__Resumed *resumed,
			struct reason *offence)
{
	if (!session->is_resuming)
		return explain(offence, EPROTO, "it resumed unasked");
	if (resumed->serial != records_serial())
		return 0;
	session->is_resuming = false;
	if (take_hello(session, resumed->hello, offence) < 0)
		return -EPROTO;

	if (session->is_held && resumed->is_ready && !session->is_ready)
		note_ready(session);
	/* Its Detached was lost, or the Attach was never sent. */
	if (session->is_held && !resumed->is_attached && session->connection >= 0) {
		session_send_farewell(session->connection, ECONNRESET,
				      "verbsd restarted; connect again");
		note_detached(session);
	}
	if (resumed->is_attached && (!session->is_held || session->connection < 0))
		return explain(offence, EPROTO, "it had a client of which there is no record");
	/* That ends the last supervisor's faults, and a device may have gone since. */
	checkup_note_reason(session);
	return link_flush(session, offence);
}

static int take_checked(struct session *session, const Vb__Link__Checked *checked,
			struct reason *offence)
{
	const int r = checkup_take_answer(session, checked, offence);

	return r < 0 ? r : link_flush(session, offence);
}

static int take_refused(struct session *session, const Vb__Link__Refused *refused,
			struct reason *offence)
{
	struct refusal refusal;

	if (read_refusal(refused->refusal, &refusal, offence) < 0)
		return -EPROTO;
	take_key(session->tenant, refused->limit, &refusal);
	note_refusal(session, &refusal);
	return 0;
}

static int take_hold(struct session *session, const Vb__Link__Hold *hold, struct reason *offence)
{
	const struct amounts wanted = amounts_from_list(hold->amounts, hold->n_amounts);
	Vb__Refusal answer = VB__REFUSAL__INIT;
	struct refusal refusal;

	if (!session->worker_said_hello)
		return explain(offence, EPROTO, "it asked for resources before it said hello");
	if (wanted.of[VB__RESOURCE__SESSIONS] != 1)
		return explain(offence, EPROTO, "it did not count itself as one session");

	if (ledger_hold(&session->receipt, &wanted, &refusal) == 0) {
		record_write(session->record->held, wanted.of, RESOURCE_COUNT);
		return send_verdict(session, hold, NULL, offence);
	}

	note_refusal(session, &refusal);
	answer.error = (uint32_t)refusal.error;
	answer.reason = refusal.reason.text;
	return send_verdict(session, hold, &answer, offence);
}

/* What is more urgent than LOG_ERR would reach every terminal. */
static int take_log(struct session *session, const Vb__Link__Log *line)
{
	const uint32_t priority = MIN(line->priority, LOG_DEBUG);

	log_limited(&session->log, (int)MAX(priority, LOG_ERR), "%s", line->text);
	return 0;
}

/* Resumed says what these did, and the worker repeats a Hold that still matters. */
static bool is_outdated(const struct session *session, Vb__Link__ToSupervisor__BodyCase body)
{
	return session->is_resuming && body != VB__LINK__TO_SUPERVISOR__BODY_RESUMED &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_LOG &&
	       body != VB__LINK__TO_SUPERVISOR__BODY_REFUSED;
}

int link_serve(struct session *session, struct reason *offence)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const Vb__Link__ToSupervisor *message;
	const int r = frame_receive_plain(session->worker_link,
					  &vb__link__to_supervisor__descriptor, &frame);

	if (r == -EAGAIN || r == -ECONNRESET)
		return r;
	if (r == -EPERM)
		return explain(offence, EPROTO, "it sent a descriptor");
	if (r < 0)
		return explain(offence, EPROTO, "%s", frame_strerror(r));

	message = frame.message;
	if (is_outdated(session, message->body_case))
		return 0;
	switch (message->body_case) {
	case VB__LINK__TO_SUPERVISOR__BODY_HELLO:
		return take_hello(session, message->hello, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_HOLD:
		return take_hold(session, message->hold, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_LOG:
		return take_log(session, message->log);
	case VB__LINK__TO_SUPERVISOR__BODY_REFUSED:
		return take_refused(session, message->refused, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_INVENTORY:
		return take_inventory(session, message->inventory, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_READY:
		return take_ready(session, message->ready, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_DETACHED:
		return take_detached(session, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_CHECKED:
		return take_checked(session, message->checked, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_RESUMED:
		return take_resumed(session, message->resumed, offence);
	default:
		return explain(offence, EPROTO, "it sent an unknown message");
	}
}
