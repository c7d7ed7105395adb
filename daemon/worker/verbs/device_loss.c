/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/device_loss.h"

#include <event2/event.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "daemon/device/lost.h"
#include "daemon/worker/core/baton.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/poller.h"

void *stand_in_for(const void *real, size_t size)
{
	void *stand_in = device_stand_in(real, size);

	if (!stand_in)
		give_up("there is no memory to let go of a device that has gone");
	return stand_in;
}

static void run_step(const struct context *context, enum loss_step step)
{
	struct object *object;

	for (int rank = RANKS - 1; rank >= 0; rank--)
		handles_for_each(object, &context->object.session->handles)
			if (object->context == context && (int)object->type->rank == rank &&
			    object->type->lose)
				object->type->lose(object, step);
}

void contexts_report_losses(const struct session *session)
{
	const struct poller *poller;
	const char *device = NULL;

	if (!session->held)
		return;
	list_for_each(poller, &session->pollers, in_session)
		if (poller->context->is_lost)
			device = context_name(poller->context);
	link_send_lost(device);
}

/* Returns whether no other thread is using the device. If one is, the event loop tries again. */
static bool await_quiet(struct context *context)
{
	if (!baton_has_rivals())
		return true;
	if (request_is_running()) {
		context->is_doomed = true;
		event_active(context->device_events, EV_READ, 0);
		return false;
	}
	pollers_resume(context->object.session);
	baton_await_requests();
	/* The last of those requests may have found it gone too. */
	return !context->is_lost;
}

void context_lose(struct context *context)
{
	if (!await_quiet(context))
		return;
	if (!context->is_withdrawn)
		link_log(LOG_WARNING, "%s has failed or gone, and its work was flushed",
			 context_name(context));
	context->is_lost = true;
	event_free(TAKE_PTR(context->device_events));
	pollers_pause(context->object.session, context);
	/* First, so that a program that meets a flushed completion finds the cause waiting. */
	context_post_event(context, IBV_EVENT_DEVICE_FATAL, 0, 0);
	run_step(context, LOSS_STOP);
	run_step(context, LOSS_RELEASE);
	device_abandon(&context->device);
	run_step(context, LOSS_FLUSH);
	run_step(context, LOSS_REPORT);
	contexts_report_losses(context->object.session);
}
