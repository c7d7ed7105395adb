/* SPDX-License-Identifier: MIT */
/* The supervisor's side of proto/link.proto. */
#include "daemon/supervisor/link.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/supervisor/page.h"
#include "daemon/supervisor/policy.h"
#include "proto/frame.h"

static int send_start(const struct session *session, const int *fds, size_t n_fds)
{
	_cleanup_(freep) Vb__Link__Policy *policy =
		policy_new(session->supervisor->config, session->tenant->config);
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Start start = VB__LINK__START__INIT;
	Vb__Hello hello = VB__HELLO__INIT;

	if (!policy)
		return -ENOMEM;
	hello.version = PROTOCOL_VERSION;
	start.hello = &hello;
	start.session = session->id;
	start.policy = policy;
	message.body_case = VB__LINK__TO_WORKER__BODY_START;
	message.start = &start;
	return frame_send(session->worker_link, &message, fds, n_fds, MSG_DONTWAIT);
}

int link_start(struct session *session, int connection, int fabric_fd)
{
	_cleanup_(closep) int traffic_fd = page_new("traffic", (void **)&session->traffic_page);
	int fds[FRAME_MAX_FDS] = { connection, fabric_fd };
	size_t n_fds = fabric_fd < 0 ? 1 : 2;

	if (traffic_fd < 0)
		return traffic_fd;
	fds[n_fds++] = session->tenant->clocks_fd;
	fds[n_fds++] = traffic_fd;
	return send_start(session, fds, n_fds);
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

static int send_verdict(const struct session *session, const Vb__Link__Hold *hold,
			Vb__Refusal *refusal, struct reason *offence)
{
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	Vb__Link__Verdict verdict = VB__LINK__VERDICT__INIT;
	int r;

	verdict.refusal = refusal;
	verdict.tenant_use = session->tenant->account.used.of;
	verdict.n_tenant_use = hold->wants_use ? RESOURCE_COUNT : 0;
	message.body_case = VB__LINK__TO_WORKER__BODY_VERDICT;
	message.verdict = &verdict;
	r = frame_send(session->worker_link, &message, NULL, 0, MSG_DONTWAIT);

	/* A worker that is leaving needs no answer, and may have more to say. */
	if (r == 0 || r == -EPIPE || r == -ECONNRESET)
		return 0;
	if (r == -EAGAIN)
		return explain(offence, EPROTO, "it did not read its link");
	return explain(offence, EPROTO, "it could not be answered: %s", frame_strerror(r));
}

static int take_hold(struct session *session, const Vb__Link__Hold *hold, struct reason *offence)
{
	const struct amounts wanted = amounts_from_list(hold->amounts, hold->n_amounts);
	Vb__Refusal refusal = VB__REFUSAL__INIT;
	struct reason reason;
	int r;

	if (!session->worker_said_hello)
		return explain(offence, EPROTO, "it asked for resources before it said hello");
	if (wanted.of[VB__RESOURCE__SESSIONS] != 1)
		return explain(offence, EPROTO, "it did not count itself as one session");

	r = ledger_hold(&session->receipt, &wanted, &reason);
	if (r == 0)
		return send_verdict(session, hold, NULL, offence);

	log_limited(&session->log, LOG_NOTICE, "refused: %s", reason.text);
	refusal.error = (uint32_t)-r;
	refusal.reason = reason.text;
	return send_verdict(session, hold, &refusal, offence);
}

/* What is more urgent than LOG_ERR would reach every terminal. */
static int take_log(struct session *session, const Vb__Link__Log *line)
{
	const uint32_t priority = MIN(line->priority, LOG_DEBUG);

	log_limited(&session->log, (int)MAX(priority, LOG_ERR), "%s", line->text);
	return 0;
}

int link_serve(struct session *session, struct reason *offence)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const Vb__Link__ToSupervisor *message;
	const int r = frame_receive(session->worker_link, &vb__link__to_supervisor__descriptor,
				    &frame, MSG_DONTWAIT);

	if (r == -EAGAIN || r == -ECONNRESET)
		return r;
	if (r < 0)
		return explain(offence, EPROTO, "%s", frame_strerror(r));
	if (frame.n_fds > 0)
		return explain(offence, EPROTO, "it sent a descriptor");

	message = frame.message;
	switch (message->body_case) {
	case VB__LINK__TO_SUPERVISOR__BODY_HELLO:
		return take_hello(session, message->hello, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_HOLD:
		return take_hold(session, message->hold, offence);
	case VB__LINK__TO_SUPERVISOR__BODY_LOG:
		return take_log(session, message->log);
	case VB__LINK__TO_SUPERVISOR__BODY_REFUSED:
		log_limited(&session->log, LOG_DEBUG, "refused: %s",
			    message->refused->refusal->reason);
		return 0;
	default:
		return explain(offence, EPROTO, "it sent an unknown message");
	}
}
