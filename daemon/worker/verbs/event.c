/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/event.h"

#include <event2/event.h>

#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/datapath/retire.h"
#include "daemon/worker/verbs/device_loss.h"
#include "proto/event.h"

/* A device that never stops raising them must not hold up the rest. */
#define MAX_EVENTS_AT_ONCE 4096

struct outbox *events_find_outbox(const struct session *session, uint32_t owner)
{
	struct object *object = handle_find(&session->handles, owner);

	if (object && object->type->kind == VB__KIND__KIND_CONTEXT)
		return &((struct context *)object)->events;
	if (object && object->type->kind == VB__KIND__KIND_CHANNEL)
		return &((struct channel *)object)->events;
	return NULL;
}

int on_sift_events(struct session *session, struct call *call)
{
	const uint32_t owner = call->request->sift_events->owner;
	struct outbox *outbox = events_find_outbox(session, owner);

	if (!outbox)
		return refuse(
			EBADF,
			"this session has no context or completion channel with handle %u; use one that it made and has not destroyed",
			owner);
	return outbox_sift(outbox, session, call->frame->fds[0]);
}

static void forward_cq_error(struct cq *cq)
{
	if (cq->poller) {
		poller_pause(cq->poller);
		cq_drain(cq);
	}
	cq->has_failed = true;
	cq_overrun(cq);
}

void events_drain_qp(const struct qp *qp)
{
	poller_pause(qp->poller);
	cq_drain(qp->send_cq);
	cq_drain(qp->recv_cq);
}

static void forward_srq_event(const struct srq *srq, enum ibv_event_type type)
{
	const struct cq *drained = NULL;
	const struct queue *queue;

	if (srq->poller) {
		poller_pause(srq->poller);
		list_for_each(queue, &srq->poller->queues, in_poller) {
			const struct qp *qp = (struct qp *)queue->owner;

			if (queue->kind != SUBMIT_SEND || qp->srq != srq || qp->recv_cq == drained)
				continue;
			cq_drain(qp->recv_cq);
			drained = qp->recv_cq;
		}
	}
	context_post_event(srq->object.context, type, srq->object.handle, 0);
}

static void forward_qp_event(struct qp *qp, enum ibv_event_type type)
{
	events_drain_qp(qp);
	if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	    type == IBV_EVENT_QP_ACCESS_ERR)
		qp_notice_error(qp, true);
	if (type == IBV_EVENT_QP_LAST_WQE_REACHED) {
		qp->has_left_srq = true;
		if (qp->leaves_quietly)
			return;
	}
	context_post_event(qp->object.context, type, qp->object.handle, 0);
}

static void forward_port_event(struct context *context, enum ibv_event_type type, uint32_t own)
{
	const uint8_t shown = port_map_shown(&context->ports, own);

	if (shown)
		context_post_event(context, type, 0, shown);
}

/* Our CQ, QP or SRQ that the event is about, or NULL. The temporary ones of a command have none. */
static void *subject_of(const struct ibv_async_event *event)
{
	switch (event_subject(event->event_type)) {
	case EVENT_OF_CQ:
		return event->element.cq->cq_context;
	case EVENT_OF_QP:
		return event->element.qp->qp_context;
	case EVENT_OF_SRQ:
		return event->element.srq->srq_context;
	default:
		return NULL;
	}
}

static void forward(struct context *context, const struct ibv_async_event *event, void *subject)
{
	const enum ibv_event_type type = event->event_type;

	switch (event_subject(type)) {
	case EVENT_OF_CQ:
		if (subject)
			forward_cq_error(subject);
		break;
	case EVENT_OF_QP:
		if (subject)
			forward_qp_event(subject, type);
		break;
	case EVENT_OF_SRQ:
		forward_srq_event(subject, type);
		break;
	case EVENT_OF_PORT:
		forward_port_event(context, type, (uint32_t)event->element.port_num);
		break;
	case EVENT_OF_DEVICE:
		context_lose(context);
		break;
	case EVENT_OF_OTHER:
		break;
	}
}

/* Returns whether there was one. */
static bool forward_next(struct context *context)
{
	struct ibv_async_event event;
	void *subject;

	if (context->device.ops->get_async_event(context->device.verbs, &event) != 0) {
		/* Only the descriptor of a device that has gone fails so. */
		if (errno != EAGAIN && errno != EINTR)
			context_lose(context);
		return false;
	}

	/* A command may destroy the device's object once we acknowledge. Ours needs the baton. */
	subject = subject_of(&event);
	context->device.ops->ack_async_event(&event);
	forward(context, &event, subject);
	return true;
}

static void on_device_event(_unused_ evutil_socket_t fd, _unused_ short what, void *argument)
{
	struct context *context = argument;

	if (context->is_doomed)
		context_lose(context);
	else
		forward_next(context);
	pollers_resume(context->object.session);
}

void events_forward_waiting(struct context *context)
{
	for (int i = 0; i < MAX_EVENTS_AT_ONCE && !context->is_lost && forward_next(context); i++)
		continue;
}

int events_start(struct context *context)
{
	const int fd = context->device.verbs->async_fd;
	int r;

	r = context_unblock(context, fd);
	if (r < 0)
		return r;

	context->device_events = event_new(context->object.session->events, fd,
					   EV_READ | EV_PERSIST, on_device_event, context);
	if (!context->device_events || event_add(context->device_events, NULL) < 0)
		return refuse_no_memory();
	return 0;
}
