/* SPDX-License-Identifier: MIT */
/* Completion channels. */
#include "base/cleanup.h"
#include "daemon/worker/call.h"
#include "daemon/worker/end.h"
#include "daemon/worker/verbs/cq.h"

static void channel_finish(struct object *object)
{
	closep(&((struct channel *)object)->pipe);
}

static const struct object_type channel_type = { VB__KIND__KIND_CHANNEL, sizeof(struct channel),
						 channel_finish };

int on_create_channel(struct session *session, struct call *call)
{
	_cleanup_(object_freep) struct channel *channel = NULL;
	struct context *context;
	int r;

	r = object_get(session, call->request->create_channel->context, VB__KIND__KIND_CONTEXT,
		       &context);
	if (r >= 0)
		r = object_new(session, &channel_type, context,
			       AMOUNTS([VB__RESOURCE__CHANNELS] = 1), &channel);
	if (r < 0)
		return r;
	channel->pipe = -1;

	r = shared_take_pipe(&call->frame->fds[0], &channel->pipe);
	if (r < 0)
		return r;
	call_answer_created(call, &TAKE_PTR(channel)->object);
	return 0;
}

int on_set_cq_channel(struct session *session, struct call *call)
{
	const Vb__SetCqChannel *request = call->request->set_cq_channel;
	struct channel *channel;
	struct cq *cq;
	int r;

	r = object_get(session, request->cq, VB__KIND__KIND_CQ, &cq);
	if (r >= 0)
		r = object_get_optional(cq->object.context, request->channel,
					VB__KIND__KIND_CHANNEL, &channel);
	if (r < 0)
		return r;
	if (!channel)
		return refuse(EINVAL,
			      "no completion channel was given; make one on the CQ's context");
	if (cq->channel)
		return refuse(EBUSY, "the CQ has a completion channel already; use that one");

	if (cq->server)
		server_pause(cq->server);
	object_hold(&cq->object, channel);
	cq->channel = channel;
	return 0;
}

void cq_drop_channel(struct cq *cq)
{
	object_let_go(&cq->object, TAKE_PTR(cq->channel));
}

void channel_post(const struct channel *channel, uint32_t cq)
{
	if (!shared_write(channel->pipe, &cq, sizeof(cq)))
		(void)violation(
			"it goes on arming CQs, and does not read their completion channel");
}
