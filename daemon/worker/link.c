/* SPDX-License-Identifier: MIT */
#include "daemon/worker/link.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/worker/farewell.h"
#include "daemon/worker/refusal.h"

#define TO_SUPERVISOR(CASE, member, body)                                      \
	(&(const Vb__Link__ToSupervisor){                                      \
		PROTOBUF_C_MESSAGE_INIT(&vb__link__to_supervisor__descriptor), \
		VB__LINK__TO_SUPERVISOR__BODY_##CASE,                          \
		{ .member = (body) } })

static void tell(const Vb__Link__ToSupervisor *message)
{
	const int r = frame_send(LINK_FD, message, NULL, 0, 0);

	if (r == -EPIPE || r == -ECONNRESET)
		farewell_quietly();
	if (r < 0)
		give_up("cannot write to the supervisor: %s", frame_strerror(r));
}

static const Vb__Link__ToWorker *hear(struct frame *frame)
{
	const int r = frame_receive(LINK_FD, &vb__link__to_worker__descriptor, frame, 0);

	if (r == -ECONNRESET)
		farewell_quietly();
	if (r < 0)
		give_up("cannot read from the supervisor: %s", frame_strerror(r));
	return frame->message;
}

const Vb__Link__Start *link_start(struct frame *frame)
{
	const int r = frame_receive(LINK_FD, &vb__link__to_worker__descriptor, frame, 0);
	const Vb__Link__ToWorker *message = frame->message;
	Vb__Hello hello = VB__HELLO__INIT;

	if (r == -ECONNRESET)
		farewell_quietly();
	if (r < 0 || message->body_case != VB__LINK__TO_WORKER__BODY_START || frame->n_fds == 0) {
		(void)fputs("verbsd-worker serves one session for verbsd; run verbsd instead\n",
			    stderr);
		exit(EXIT_FAILURE);
	}

	hello.version = MIN(message->start->hello->version, PROTOCOL_VERSION);
	tell(TO_SUPERVISOR(HELLO, hello, &hello));
	return message->start;
}

int link_hold(const struct amounts *totals)
{
	Vb__Link__Hold hold = VB__LINK__HOLD__INIT;

	hold.amounts = (uint64_t *)totals->of;
	hold.n_amounts = RESOURCE_COUNT;
	tell(TO_SUPERVISOR(HOLD, hold, &hold));

	for (;;) {
		_cleanup_(frame_clear) struct frame frame = {};
		const Vb__Link__ToWorker *message = hear(&frame);
		const Vb__Refusal *refusal;

		if (message->body_case != VB__LINK__TO_WORKER__BODY_VERDICT)
			continue;
		refusal = message->verdict->refusal;
		return refusal ? refuse((int)refusal->error, "%s", refusal->reason) : 0;
	}
}

void link_on_readable(void)
{
	_cleanup_(frame_clear) struct frame frame = {};

	/* This is a hang-up, or something that only a newer worker would know. */
	(void)hear(&frame);
}

void link_log(int priority, const char *text)
{
	Vb__Link__Log log = VB__LINK__LOG__INIT;

	log.priority = (uint32_t)priority;
	log.text = (char *)text;
	(void)frame_send(LINK_FD, TO_SUPERVISOR(LOG, log, &log), NULL, 0, MSG_DONTWAIT);
}
