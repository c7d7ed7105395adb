/* SPDX-License-Identifier: MIT */
/*
 * Completion channels and asynchronous events. Verbs promises that an event's object lives until
 * the event is acknowledged. libverbsd does not, so its pointers are compared here, never followed.
 */
#include "proto/event.h"
#include "base/lock.h"
#include "lib/preload/object.h"

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	_cleanup_(freep) struct channel *channel = object_new(__func__, context, sizeof(*channel));
	struct vb_channel *inner;

	if (!channel ||
	    report(__func__, vb_create_comp_channel(context_of(context)->inner, &inner)))
		return NULL;

	channel->verbs.context = context;
	channel->verbs.fd = vb_channel_fd(inner);
	list_init(&channel->cqs);
	object_add(&channel->object, inner, NULL);
	return &TAKE_PTR(channel)->verbs;
}

static bool has_cqs(const struct channel *channel)
{
	HOLD(&channel->object.context->lock);
	return !list_is_empty(&channel->cqs);
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	struct object *object = &channel_of(channel)->object;

	/* An ended session would not say so. */
	if (has_cqs(channel_of(channel)))
		return refuse(__func__, EBUSY, "a CQ uses the channel; destroy that first");
	return object_destroyed(__func__, object, vb_destroy_comp_channel(object->inner));
}

/*
 * Returns -1. A wait that would block, or that a signal broke, is no refusal. Nor is one whose
 * channel or context has been freed meanwhile, to which the kernel says EIO.
 */
static int fail_to_wait(const char *verb, struct object *channel, int r)
{
	if (r == -EAGAIN || r == -EINTR)
		errno = -r;
	else if (r == -ECANCELED)
		errno = EIO;
	else if (channel)
		object_report(verb, channel, r);
	else
		report(verb, r);
	return -1;
}

static void acknowledge(struct object *object, unsigned int count)
{
	struct context *context = object->context;

	HOLD(&context->lock);
	object->events -= (int)count;
	pthread_cond_broadcast(&context->acknowledged);
}

/* NULL if another thread has just destroyed it. */
static struct cq *claim_cq(struct channel *channel, const struct vb_cq *inner)
{
	struct cq *cq;

	HOLD(&channel->object.context->lock);

	list_for_each_reverse(cq, &channel->cqs, channel_link)
		if (cq->object.inner == inner) {
			cq->object.events++;
			return cq;
		}
	return NULL;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct channel *ours = channel_of(channel);
	struct cq *found = NULL;

	while (!found) {
		struct vb_cq *inner;
		const int r = vb_get_cq_event(ours->object.inner, &inner);

		if (r < 0)
			return fail_to_wait(__func__, &ours->object, r);
		found = claim_cq(ours, inner);
	}
	*cq = &found->verbs;
	*cq_context = found->verbs.cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	acknowledge(&cq_of(cq)->object, nevents);
}

static struct object *claim_object(struct context *context, const void *inner)
{
	struct object *object;

	HOLD(&context->lock);

	list_for_each_reverse(object, &context->objects, link)
		if (object->inner == inner) {
			object->events++;
			return object;
		}
	return NULL;
}

/* False if another thread has just destroyed its object. */
static bool translate(struct context *context, const struct vb_event *from,
		      struct ibv_async_event *event)
{
	const void *inner = from->cq ? (void *)from->cq : from->qp ? (void *)from->qp : from->srq;
	struct object *object = inner ? claim_object(context, inner) : NULL;

	if (inner && !object)
		return false;

	*event = (struct ibv_async_event){ .event_type = from->type };
	if (from->cq)
		event->element.cq = &((struct cq *)object)->verbs;
	else if (from->qp)
		event->element.qp = &((struct qp *)object)->verbs;
	else if (from->srq)
		event->element.srq = &((struct srq *)object)->verbs;
	else
		event->element.port_num = (int)from->port;
	return true;
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct context *ours = context_of(context);
	struct vb_event inner;

	do {
		int r;

		inner = VB_EVENT();
		r = vb_get_async_event(ours->inner, &inner);

		/* To the program, the session's end is the device's. */
		if (r == -ECONNRESET && !atomic_exchange(&ours->told_of_end, true)) {
			report(__func__, r);
			inner.type = IBV_EVENT_DEVICE_FATAL;
		} else if (r < 0) {
			return fail_to_wait(__func__, NULL, r);
		}
	} while (!translate(ours, &inner, event));
	return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
	const enum event_subject subject = event_subject(event->event_type);

	if (subject == EVENT_OF_CQ)
		acknowledge(&cq_of(event->element.cq)->object, 1);
	else if (subject == EVENT_OF_QP)
		acknowledge(&qp_of(event->element.qp)->object, 1);
	else if (subject == EVENT_OF_SRQ)
		acknowledge(&srq_of(event->element.srq)->object, 1);
}
