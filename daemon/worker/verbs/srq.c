/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/srq.h"

#include <poll.h>

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/retire.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/domain.h"
#include "daemon/worker/verbs/event.h"
#include "proto/convert.h"

Vb__Habits *habits_to_wire(struct call *call, const struct queue *receives, uint32_t port)
{
	Vb__Habits *habits = CALL_NEW(call, Habits, habits);

	SET(habits, no_recv_wait, receives->no_wait);
	SET(habits, port, port);
	return habits;
}

static void srq_finish(struct object *object)
{
	struct srq *srq = (struct srq *)object;

	poller_pause(srq->poster);
	if (srq->verbs) {
		handle_lend(&object->session->handles, object->handle, NULL);
		object_check_destroyed(
			object, COMMAND(object->context, ops_of(object)->destroy_srq(srq->verbs)));
		poller_pause(srq->poster);
	}
	queue_clear(&srq->queue);
}

static void srq_describe(struct object *object, struct description *description)
{
	SET(&description->info, depth, ((struct srq *)object)->queue.depth);
}

static void srq_lose(struct object *object, enum loss_step step)
{
	if (step == LOSS_RELEASE)
		REPLACE_BY_STAND_IN(object, &((struct srq *)object)->verbs, destroy_srq);
}

static bool srq_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	const struct queue *queue = &((struct srq *)object)->queue;

	kept->srq = call_alloc(call, sizeof(*kept->srq));
	srq_attr_to_wire(kept->srq, &(struct ibv_srq_attr){ .max_wr = queue->depth,
							    .max_sge = queue->max_sge });
	kept->habits = habits_to_wire(call, queue, 0);
	return true;
}

static const struct object_type srq_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_SRQ,
	.size = sizeof(struct srq),
	.rank = RANK_ON_DOMAIN,
	.resource = VB__RESOURCE__SRQS,
	.finish = srq_finish,
	.describe = srq_describe,
	.lose = srq_lose,
	.review = NULL,
	.check_keep = object_keep_any,
	.detach = NULL,
	.attach = srq_attach,
});

static int check_size(const struct context *context, const struct ibv_srq_attr *attr)
{
	const struct ibv_device_attr *offered = &context->offered;

	if (attr->max_wr == 0 || attr->max_wr > (uint32_t)offered->max_srq_wr)
		return refuse(EINVAL, "max_wr is %u; %s allows 1 to %d", attr->max_wr,
			      context_name(context), offered->max_srq_wr);
	if (attr->max_sge == 0 || attr->max_sge > (uint32_t)offered->max_srq_sge)
		return refuse(EINVAL, "max_sge is %u; %s allows 1 to %d", attr->max_sge,
			      context_name(context), offered->max_srq_sge);
	return 0;
}

static uint64_t memory_cost(const struct pd *pd, const struct ibv_srq_attr *own,
			    const struct ibv_srq_attr *device)
{
	return recv_queue_cost(pd->object.session, own->max_wr, own->max_sge) +
	       pd_queue_cost(pd, device->max_wr,
			     device->max_sge * (uint32_t)sizeof(struct ibv_sge));
}

static int srq_open(struct srq *srq, const struct ibv_srq_attr *size)
{
	struct ibv_srq_init_attr attr = { srq,
					  { .max_wr = size->max_wr, .max_sge = size->max_sge } };
	struct poller *poller = srq->poster;
	int r;

	srq->queue = (struct queue){ SUBMIT_SRQ_RECV, &srq->object, srq->pd->root,
				     .depth = size->max_wr, .max_sge = size->max_sge };
	r = queue_init(&srq->queue);
	if (r < 0)
		return r;

	srq->verbs = COMMAND(srq->object.context,
			     ops_of(&srq->object)->create_srq(srq->pd->verbs, &attr));
	if (!srq->verbs)
		return pd_refuse(srq->pd, "create an SRQ");
	srq->object.support = srq->pd->object.support;
	poller_pause(poller);
	list_append(&poller->queues, &srq->queue.in_poller);
	handle_lend(&srq->object.session->handles, srq->object.handle, poller);

	/* The device may have given more than was asked for. No traffic waits for that charge. */
	pollers_resume(srq->object.session);
	return receipt_raise(&srq->object.receipt, VB__RESOURCE__MEMORY,
			     memory_cost(srq->pd, size, &attr.attr));
}

int on_create_srq(struct session *session, struct call *call)
{
	const Vb__CreateSrq *request = call->request->create_srq;
	_cleanup_(object_freep) struct srq *srq = NULL;
	struct ibv_srq_attr attr;
	uint64_t memory;
	struct pd *pd;
	int r;

	srq_attr_from_wire(&attr, request->attr);
	r = object_get(session, request->pd, VB__KIND__KIND_PD, &pd);
	if (r >= 0)
		r = check_size(pd->object.context, &attr);
	if (r < 0)
		return r;

	memory = memory_cost(pd, &attr, &attr);
	r = object_new(session, &srq_type, pd, AMOUNTS([VB__RESOURCE__MEMORY] = memory), &srq);
	if (r < 0)
		return r;
	srq->pd = pd;
	srq->poster = pd_poller(pd);

	r = srq_open(srq, &attr);
	if (r < 0)
		return r;
	srq->queue.no_wait = request->habits && request->habits->no_recv_wait;
	call_answer_created(call, &TAKE_PTR(srq)->object);
	return 0;
}

/* The device gets the receives that were posted before the request. */
static int get_paused(struct session *session, uint32_t handle, struct srq **srq)
{
	const int r = object_get(session, handle, VB__KIND__KIND_SRQ, srq);

	if (r == 0)
		poller_pause((*srq)->poster);
	return r;
}

static int check_limit(uint32_t limit, uint32_t depth)
{
	if (limit > depth)
		return refuse(EINVAL, "srq_limit is %u; it goes up to max_wr, %u", limit, depth);
	return 0;
}

int on_modify_srq(struct session *session, struct call *call)
{
	const Vb__ModifySrq *request = call->request->modify_srq;
	struct ibv_srq_attr attr = { .srq_limit = request->attr->srq_limit };
	struct srq *srq;
	int r;

	r = get_paused(session, request->srq, &srq);
	if (r < 0)
		return r;
	if (request->mask & IBV_SRQ_MAX_WR)
		return refuse(EOPNOTSUPP, "this client cannot resize an SRQ; upgrade libverbsd");
	if (request->mask != IBV_SRQ_LIMIT)
		return refuse(EINVAL, "the mask is 0x%x; pass IBV_SRQ_LIMIT", request->mask);
	r = check_limit(attr.srq_limit, srq->queue.depth);
	if (r < 0)
		return r;

	r = COMMAND(srq->object.context,
		    ops_of(&srq->object)->modify_srq(srq->verbs, &attr, IBV_SRQ_LIMIT));
	return r == 0 ? 0 : context_refuse(srq->object.context, r, "modify an SRQ");
}

static int check_resize(const struct srq *srq, const Vb__ResizeSrq *request)
{
	const struct context *context = srq->object.context;

	if (!(context->device.attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE))
		return refuse(EOPNOTSUPP,
			      "%s cannot resize an SRQ; create it as deep as it will need to be",
			      context_name(context));
	if (srq->object.is_declared)
		return refuse_declared(&srq->object);
	return check_size(context, &(struct ibv_srq_attr){ request->max_wr, srq->queue.max_sge });
}

/* Some versions of Soft-RoCE lose the queue when a resize fails, so we refuse what they would. */
static int check_fit(const struct srq *srq, const Vb__ResizeSrq *request)
{
	struct ibv_srq_attr now = {};
	const int error = ops_of(&srq->object)->query_srq(srq->verbs, &now);

	if (error != 0)
		return context_refuse(srq->object.context, error, "query an SRQ");
	for (uint32_t tag = request->max_wr; tag < srq->queue.depth; tag++)
		if (queue_recv(&srq->queue, tag)->busy)
			return refuse(
				EINVAL,
				"the SRQ has a receive with tag %u, and max_wr is %u; let that complete first",
				tag, request->max_wr);
	return check_limit(request->has_limit ? request->limit : now.srq_limit, request->max_wr);
}

static int srq_resize(struct srq *srq, const Vb__ResizeSrq *request)
{
	const struct device_ops *ops = ops_of(&srq->object);
	struct ibv_srq_attr attr = { .max_wr = request->max_wr, .srq_limit = request->limit };
	int r;

	/*
	 * One poller may post to it, and another poll its receives. They can wait, since only
	 * devices that are made of software resize an SRQ.
	 */
	pollers_pause(srq->object.session, srq->object.context);
	r = check_fit(srq, request);
	if (r >= 0)
		r = queue_reserve(&srq->queue, request->max_wr);
	if (r < 0)
		return r;

	errno = abs(ops->modify_srq(srq->verbs, &attr,
				    IBV_SRQ_MAX_WR | (request->has_limit ? IBV_SRQ_LIMIT : 0)));
	if (errno != 0)
		return pd_refuse(srq->pd, "resize an SRQ");
	queue_set_depth(&srq->queue, request->max_wr);
	return 0;
}

/* Real devices keep one entry free and then round up, so that is charged in advance. */
static uint64_t resized_cost(const struct srq *srq, uint32_t depth)
{
	const struct queue *queue = &srq->queue;

	return memory_cost(
		srq->pd, &(struct ibv_srq_attr){ MAX(depth, queue->reserved), queue->max_sge },
		&(struct ibv_srq_attr){ depth + !srq->object.context->device.identity.soft,
					queue->max_sge });
}

int on_resize_srq(struct session *session, struct call *call)
{
	const Vb__ResizeSrq *request = call->request->resize_srq;
	uint64_t before, after, charged, room;
	struct srq *srq;
	int r;

	r = object_get(session, request->srq, VB__KIND__KIND_SRQ, &srq);
	if (r >= 0)
		r = object_lock_write(&srq->object.lock);
	if (r >= 0)
		r = check_resize(srq, request);
	if (r < 0)
		return r;

	/* Only growth is charged, so that a tenant at its quota can shrink an SRQ. */
	before = srq->object.receipt.of[VB__RESOURCE__MEMORY];
	after = resized_cost(srq, request->max_wr);
	r = receipt_raise(&srq->object.receipt, VB__RESOURCE__MEMORY, after);
	if (r < 0)
		return r;

	room = recv_queue_cost(session, srq->queue.reserved, srq->queue.max_sge);
	r = srq_resize(srq, request);
	charged = MAX(before, after);
	/* If only the device has refused, the room that was made stays. */
	if (r < 0)
		after = before + recv_queue_cost(session, srq->queue.reserved, srq->queue.max_sge) -
			room;
	receipt_reduce(&srq->object.receipt, VB__RESOURCE__MEMORY, charged - MIN(charged, after));
	return r;
}

int on_query_srq(struct session *session, struct call *call)
{
	struct ibv_srq_attr attr = {};
	struct srq *srq;
	int r;

	r = get_paused(session, call->request->query_srq->srq, &srq);
	if (r < 0)
		return r;
	r = COMMAND(srq->object.context, ops_of(&srq->object)->query_srq(srq->verbs, &attr));
	if (r != 0)
		return context_refuse(srq->object.context, r, "query an SRQ");

	attr.max_wr = srq->queue.depth;
	attr.max_sge = srq->queue.max_sge;
	srq_attr_to_wire(ANSWER(call, SRQ_ATTR, srq_attr, srq_attr), &attr);
	return 0;
}

/* Older Soft-RoCE never says that a QP has left its SRQ. */
#define GRACE_MS 20

static bool may_have_receive(const struct qp *qp)
{
	return qp->state > IBV_QPS_INIT && !qp->has_left_srq && !qp->object.context->is_lost;
}

/* ERR flushes the sends too, and an overrun would cost more than a receive. */
static bool can_flush(const struct qp *qp)
{
	cq_drain(qp->send_cq);
	return queue_outstanding(&qp->send) < qp->send_cq->entries;
}

static void await_last_receive(const struct qp *qp)
{
	const uint64_t deadline = clock_now() + GRACE_MS * NSEC_PER_MSEC;
	struct context *context = qp->object.context;

	while (may_have_receive(qp) && clock_now() < deadline) {
		struct pollfd raised = { .fd = context->device.verbs->async_fd, .events = POLLIN };

		pollers_resume(context->object.session);
		(void)poll(&raised, 1, GRACE_MS);
		events_forward_waiting(context);
		poller_pause(qp->poller);
	}
}

void qp_leave_srq(struct qp *qp)
{
	if (!qp->srq)
		return;

	if (may_have_receive(qp) && (qp->stopped || can_flush(qp))) {
		qp->leaves_quietly = qp->state != IBV_QPS_ERR;
		qp_fail_leaving(qp);
		await_last_receive(qp);
		qp->leaves_quietly = false;
	}
	/* A provider may drop the QP's completions, and those of an SRQ free its tags. */
	cq_drain(qp->recv_cq);
}
