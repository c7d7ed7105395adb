/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/qp.h"

#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/window.h"
#include "daemon/worker/policy/firewall.h"
#include "daemon/worker/verbs/aim.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/domain.h"
#include "daemon/worker/verbs/multicast.h"
#include "daemon/worker/verbs/path.h"
#include "daemon/worker/verbs/port.h"
#include "daemon/worker/verbs/srq.h"
#include "daemon/worker/verbs/withdrawal.h"
#include "proto/convert.h"

static Vb__Qp *qp_to_wire(struct call *call, const struct qp *qp)
{
	Vb__Qp *answer = CALL_NEW(call, Qp, qp);

	answer->handle = qp->object.handle;
	answer->qp_num = qp->number;
	answer->support = qp->object.support;
	answer->cap = call_alloc(call, sizeof(*answer->cap));
	qp_cap_to_wire(answer->cap, &qp->cap);
	return answer;
}

static void qp_finish(struct object *object)
{
	struct qp *qp = (struct qp *)object;

	poller_pause(qp->poller);
	if (qp->verbs) {
		int error;

		multicast_release(qp);
		poller_pause(qp->poller);
		windows_leave_qp(qp);
		bindings_remove_qp(qp);
		qp_begin_leaving(qp);
		qp_leave_srq(qp);
		qp_quit_srq(qp);
		qp_quit_context(qp);
		qp_begin_cleaning(qp);
		error = ops_of(object)->destroy_qp(qp->verbs);
		qp_end_cleaning(qp);
		object_check_destroyed(object, error);
		aim_note_destroyed(qp);
	}

	/* Off the list first: nothing that the CQs still hold may lead to it. */
	if (qp->send.work)
		list_remove(&qp->send.in_poller);
	qp_forget_work(qp);
	queue_clear(&qp->send);
	queue_clear(&qp->recv);

	if (qp->send_cq)
		cq_unbind(qp->send_cq);
	if (qp->recv_cq)
		cq_unbind(qp->recv_cq);
	if (qp->srq && qp->srq->object.users == 1)
		qp->srq->poller = NULL;
}

static void qp_describe(struct object *object, struct description *description)
{
	struct qp *qp = (struct qp *)object;
	Vb__ObjectInfo *info = &description->info;
	struct ibv_qp_attr attr;
	const bool answered = qp_query(qp, &attr) == 0;

	poller_pause(qp->poller);
	SET(info, qp_num, qp->number);
	SET(info, qp_type, qp->type);
	SET(info, qp_state, answered ? attr.qp_state : qp->state);
	SET(info, depth, qp->send.depth);
	SET(info, throttled, qp->backlog.count);
	SET(info, send_cq, qp->send_cq->object.handle);
	SET(info, recv_cq, qp->recv_cq->object.handle);
	if (qp->srq)
		SET(info, srq, qp->srq->object.handle);

	if (answered && qp_type_of(qp->type)->is_connected && attr.qp_state >= IBV_QPS_RTR &&
	    attr.dest_qp_num) {
		SET(info, peer_qp_num, attr.dest_qp_num);
		path_describe(&attr.ah_attr, description);
	}
	pollers_resume(qp->object.session);
}

static void qp_lose(struct object *object, enum loss_step step)
{
	struct qp *qp = (struct qp *)object;

	switch (step) {
	case LOSS_STOP:
		if (qp->state != IBV_QPS_RESET)
			qp_fail(qp);
		break;
	case LOSS_RELEASE:
		multicast_release(qp);
		qp->atomic_writer = NULL;
		REPLACE_BY_STAND_IN(object, &qp->verbs, destroy_qp);
		break;
	case LOSS_FLUSH:
		if (qp->state != IBV_QPS_RESET)
			qp_flush_work(qp);
		break;
	case LOSS_REPORT:
		/* Its number is free for another. */
		aim_note_destroyed(qp);
		break;
	}
}

static int check_policy(struct sweep *sweep, const struct qp *qp)
{
	const struct context *context = qp->object.context;
	const struct aim *aim = &qp->aim;
	int r = port_check_granted(context, qp->port);

	if (r >= 0)
		r = firewall_check_pkey(policy_of(context), &context->device,
					port_own(context, qp->port), qp->pkey_index);
	if (r >= 0 && aim->n_paths > 1)
		r = firewall_check_pkey(policy_of(context), &context->device,
					aim->paths[1].port_num, aim->alt_pkey_index);
	for (size_t i = 0; r >= 0 && i < aim->n_paths; i++)
		r = sweep_check_path(sweep, context, &aim->paths[i]);
	return r;
}

static void qp_review(struct object *object, struct sweep *sweep)
{
	struct qp *qp = (struct qp *)object;
	const bool keeps_groups = multicast_review(qp) >= 0;

	if (qp->requested_state == IBV_QPS_RESET || (keeps_groups && check_policy(sweep, qp) >= 0))
		return;
	poller_pause(qp->poller);
	if (qp->stopped)
		return;
	sweep_count_qp(sweep);
	qp_break(qp);
}

/* The sends that the device has run to their end: see held/queues.h. */
static void qp_detach(struct object *object)
{
	struct qp *qp = (struct qp *)object;

	backlog_clear(qp);
	qp->send.inherited = queue_outstanding(&qp->send);
	qp->send.first_own = qp->send.posted;
}

static bool qp_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	const struct qp *qp = (struct qp *)object;
	Vb__KeptQp *more = kept->qp = CALL_NEW(call, KeptQp, kept_qp);

	poller_pause(qp->poller);
	more->qp = qp_to_wire(call, qp);
	more->type = qp->type;
	more->send_cq = qp->send_cq->object.handle;
	more->recv_cq = qp->recv_cq->object.handle;
	if (qp->srq)
		SET(more, srq, qp->srq->object.handle);
	SET(more, signal_all, qp->signal_all);
	SET(more, atomic_write, qp->takes_atomic_writes);
	more->state = qp->requested_state;
	more->port = qp->port;
	more->qkey = qp->qkey;
	more->sq_psn = qp->sq_psn;
	more->next_send = qp->send.posted;
	kept->habits = habits_to_wire(call, &qp->recv, qp->habitual_port);
	return true;
}

static const struct object_type qp_object_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_QP,
	.size = sizeof(struct qp),
	.rank = RANK_QP,
	.resource = VB__RESOURCE__QPS,
	.finish = qp_finish,
	.describe = qp_describe,
	.lose = qp_lose,
	.review = qp_review,
	.check_keep = object_keep_any,
	.detach = qp_detach,
	.attach = qp_attach,
});

/* What a request names. */
struct parts {
	struct pd *pd;
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	struct ibv_qp_cap cap;
};

static int get_parts(struct session *session, const Vb__CreateQp *request, struct parts *parts)
{
	const struct context *context;
	int r;

	r = object_get(session, request->pd, VB__KIND__KIND_PD, &parts->pd);
	if (r < 0)
		return r;
	context = parts->pd->object.context;

	r = object_get_optional(context, request->send_cq, VB__KIND__KIND_CQ, &parts->send_cq);
	if (r >= 0)
		r = object_get_optional(context, request->recv_cq, VB__KIND__KIND_CQ,
					&parts->recv_cq);
	if (r >= 0)
		r = object_get_optional(context, request->srq, VB__KIND__KIND_SRQ, &parts->srq);
	if (r < 0)
		return r;
	if (!parts->send_cq || !parts->recv_cq)
		return refuse(EINVAL,
			      "a QP needs both send_cq and recv_cq; they may be the same CQ");

	qp_cap_from_wire(&parts->cap, request->cap);
	if (parts->srq)
		parts->cap.max_recv_wr = parts->cap.max_recv_sge = 0;
	return 0;
}

/* No query gives the most inline data, so libfabric finds it by asking for too much, many times. */
static int as_inline_probe(const struct ibv_qp_cap *cap, int r)
{
	if (r == -EINVAL && cap->max_inline_data > 0)
		last_refusal.unremarkable = true;
	return r;
}

static int check_size(const struct context *context, uint32_t type, const struct parts *parts)
{
	const struct ibv_device_attr *offered = &context->offered;
	const struct ibv_qp_cap *cap = &parts->cap;

	if (!qp_type_exists(type))
		return refuse(
			type < IBV_QPT_RC ? EINVAL : EOPNOTSUPP,
			"verbsd has no QPs of type %u; use IBV_QPT_RC, IBV_QPT_UC or IBV_QPT_UD",
			type);
	if (cap->max_send_wr == 0 || (cap->max_recv_wr == 0 && !parts->srq) ||
	    MAX(cap->max_send_wr, cap->max_recv_wr) > (uint32_t)offered->max_qp_wr)
		return refuse(EINVAL, "max_send_wr is %u and max_recv_wr %u; %s allows 1 to %d",
			      cap->max_send_wr, cap->max_recv_wr, context_name(context),
			      offered->max_qp_wr);
	if (cap->max_send_sge == 0 || (cap->max_recv_sge == 0 && !parts->srq) ||
	    MAX(cap->max_send_sge, cap->max_recv_sge) > (uint32_t)offered->max_sge)
		return refuse(EINVAL, "max_send_sge is %u and max_recv_sge %u; %s allows 1 to %d",
			      cap->max_send_sge, cap->max_recv_sge, context_name(context),
			      offered->max_sge);
	if (cap->max_inline_data > RING_MAX_INLINE)
		return as_inline_probe(cap,
				       refuse(EINVAL, "max_inline_data is %u; verbsd allows %d",
					      cap->max_inline_data, RING_MAX_INLINE));
	return 0;
}

static int check_one_poller(const struct parts *parts)
{
	const struct poller *poller = pd_poller(parts->pd);
	const struct srq *srq = parts->srq;
	const char *stranger = NULL;

	if (parts->send_cq->poller && parts->send_cq->poller != poller)
		stranger = "send_cq";
	else if (parts->recv_cq->poller && parts->recv_cq->poller != poller)
		stranger = "recv_cq";
	else if (srq &&
		 (srq->pd->td ? srq->poster != poller : srq->poller && srq->poller != poller))
		stranger = "the SRQ";

	if (stranger)
		return refuse(
			EINVAL,
			"%s is served by another thread than the QP; keep a QP, its CQs and its SRQ in one thread domain, or all outside them",
			stranger);
	return 0;
}

/* The worker's own queues have the sizes of `own`, and the device's those of `device`. */
static uint64_t memory_cost(const struct pd *pd, const struct ibv_qp_cap *own,
			    const struct ibv_qp_cap *device)
{
	const uint32_t send_sges = device->max_send_sge * (uint32_t)sizeof(struct ibv_sge);
	const uint32_t recv_sges = device->max_recv_sge * (uint32_t)sizeof(struct ibv_sge);

	return backlog_cost(own) + queue_cost(own->max_send_wr) +
	       recv_queue_cost(pd->object.session, own->max_recv_wr, own->max_recv_sge) +
	       pd_queue_cost(pd, device->max_send_wr, MAX(send_sges, device->max_inline_data)) +
	       pd_queue_cost(pd, own->max_recv_wr ? device->max_recv_wr : 0, recv_sges);
}

static int init_queues(struct qp *qp, const struct pd *pd)
{
	int r;

	qp->send = (struct queue){ SUBMIT_SEND, &qp->object, pd->root, .depth = qp->cap.max_send_wr,
				   .max_sge = qp->cap.max_send_sge };
	qp->recv = (struct queue){ SUBMIT_RECV, &qp->object, pd->root, .depth = qp->cap.max_recv_wr,
				   .max_sge = qp->cap.max_recv_sge };
	r = queue_init(&qp->send);
	return r < 0 ? r : queue_init(&qp->recv);
}

static int bind_parts(struct qp *qp, const struct parts *parts)
{
	int r = cq_bind(parts->send_cq, qp->poller);

	if (r < 0)
		return r;
	qp->send_cq = parts->send_cq;
	r = cq_bind(parts->recv_cq, qp->poller);
	if (r < 0)
		return r;
	qp->recv_cq = parts->recv_cq;

	qp->srq = parts->srq;
	if (qp->srq)
		qp->srq->poller = qp->poller;
	return 0;
}

static int open_atomic_writer(struct qp *qp, struct pd *pd, struct ibv_qp_init_attr *plain)
{
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd->verbs,
		.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE,
	};

	if (!qp_type_may_carry(qp->type, IBV_WR_ATOMIC_WRITE))
		return refuse(EINVAL, "a %s QP does not carry atomic writes; use an RC QP",
			      qp_type_name(qp->type));

	/* Verbs' extended struct starts with the plain one's members. */
	memcpy(&attr, plain, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	qp->verbs = COMMAND(pd->object.context, ibv_create_qp_ex(pd->verbs->context, &attr));
	if (!qp->verbs && errno == EOPNOTSUPP)
		return refuse(EOPNOTSUPP, "%s has no atomic writes; create the QP without them",
			      context_name(qp->object.context));
	if (!qp->verbs)
		return pd_refuse(pd, "create a QP");

	qp->atomic_writer = ibv_qp_to_qp_ex(qp->verbs);
	plain->cap = attr.cap;
	return 0;
}

static int open_plain(struct qp *qp, struct pd *pd, struct ibv_qp_init_attr *attr)
{
	qp->verbs = COMMAND(pd->object.context, ops_of(&qp->object)->create_qp(pd->verbs, attr));
	return qp->verbs ? 0 : pd_refuse(pd, "create a QP");
}

static int qp_open(struct qp *qp, struct pd *pd)
{
	struct ibv_qp_init_attr attr = {
		.qp_context = qp,
		.send_cq = qp->send_cq->verbs,
		.recv_cq = qp->recv_cq->verbs,
		.srq = qp->srq ? qp->srq->verbs : NULL,
		.cap = qp->cap,
		.qp_type = qp->type,
		.sq_sig_all = qp->signal_all,
	};
	int r = qp->takes_atomic_writes ? open_atomic_writer(qp, pd, &attr)
					: open_plain(qp, pd, &attr);

	if (r < 0)
		return as_inline_probe(&qp->cap, r);
	poller_pause(qp->poller);
	qp->number = qp->verbs->qp_num;
	r = bindings_add_qp(qp);
	if (r >= 0)
		r = qp_join_srq(qp);
	if (r < 0)
		return r;
	qp->cap.max_inline_data = MIN(attr.cap.max_inline_data, RING_MAX_INLINE);
	qp->object.support = pd->object.support;

	list_append(&qp->poller->queues, &qp->send.in_poller);
	list_append(&qp->poller->queues, &qp->recv.in_poller);
	handle_lend(&qp->object.session->handles, qp->object.handle, qp->poller);

	/* The device may have given more than was asked for. No traffic waits for that charge. */
	pollers_resume(qp->object.session);
	return receipt_raise(&qp->object.receipt, VB__RESOURCE__MEMORY,
			     memory_cost(pd, &qp->cap, &attr.cap));
}

int on_create_qp(struct session *session, struct call *call)
{
	const Vb__CreateQp *request = call->request->create_qp;
	_cleanup_(object_freep) struct qp *qp = NULL;
	struct parts parts;
	uint64_t memory;
	int r;

	r = get_parts(session, request, &parts);
	if (r >= 0)
		r = check_size(parts.pd->object.context, request->type, &parts);
	if (r >= 0)
		r = check_one_poller(&parts);
	if (r >= 0)
		r = cqs_lock(pd_poller(parts.pd), parts.send_cq, parts.recv_cq);
	if (r < 0)
		return r;
	memory = memory_cost(parts.pd, &parts.cap, &parts.cap);
	r = object_new(session, &qp_object_type, parts.pd, AMOUNTS([VB__RESOURCE__MEMORY] = memory),
		       &qp);
	if (r < 0)
		return r;

	object_use(&qp->object, parts.send_cq);
	object_use(&qp->object, parts.recv_cq);
	object_use(&qp->object, parts.srq);
	qp->poller = pd_poller(parts.pd);
	qp->type = request->type;
	qp->cap = parts.cap;
	qp->signal_all = request->signal_all;
	qp->signals_every_send = qp->object.context->device.signals_every_send && !qp->signal_all;
	qp->takes_atomic_writes = request->atomic_write;
	list_init(&qp->window_works);
	list_init(&qp->bindings);
	list_init(&qp->groups);

	poller_pause(qp->poller);
	r = init_queues(qp, parts.pd);
	if (r >= 0)
		r = bind_parts(qp, &parts);
	if (r >= 0)
		r = qp_open(qp, parts.pd);
	if (r >= 0)
		r = qp_join_context(qp);
	if (r >= 0)
		r = aim_note_created(qp);
	if (r < 0)
		return r;

	if (request->habits) {
		qp->recv.no_wait = request->habits->no_recv_wait;
		qp->habitual_port = request->habits->port;
	}
	call->reply.body_case = VB__REPLY__BODY_QP;
	call->reply.qp = qp_to_wire(call, call_made(call, TAKE_PTR(qp)));
	return 0;
}

static int get_and_query(struct session *session, uint32_t handle, struct qp **qp,
			 struct ibv_qp_attr *attr)
{
	int r = object_get(session, handle, VB__KIND__KIND_QP, qp);

	if (r >= 0)
		r = object_lock_write(&(*qp)->object.lock);
	return r < 0 ? r : qp_query(*qp, attr);
}

static void show_attr(const struct qp *qp, struct ibv_qp_attr *attr)
{
	const struct context *context = qp->object.context;

	attr->cur_qp_state = attr->qp_state;
	attr->cap = qp->cap;
	attr->port_num = port_map_shown(&context->ports, attr->port_num);
	attr->alt_port_num = port_map_shown(&context->ports, attr->alt_port_num);
	path_show(context, &attr->ah_attr);
	path_show(context, &attr->alt_ah_attr);
}

int on_query_qp(struct session *session, struct call *call)
{
	struct ibv_qp_attr *attr = call_alloc(call, sizeof(*attr));
	struct wire_qp_attr *wire = call_alloc(call, sizeof(*wire));
	struct qp *qp;
	const int r = get_and_query(session, call->request->query_qp->qp, &qp, attr);

	if (r < 0)
		return r;
	show_attr(qp, attr);

	qp_attr_to_wire(wire, attr);
	call->reply.body_case = VB__REPLY__BODY_QP_ATTR;
	call->reply.qp_attr = &wire->attr;
	return 0;
}

int on_query_data_in_order(struct session *session, struct call *call)
{
	const Vb__QueryDataInOrder *request = call->request->query_data_in_order;
	const uint32_t opcode = request->opcode;
	struct ibv_qp_attr attr;
	struct qp *qp;
	int r;

	if (!opcode_of(opcode)->has_order)
		return refuse(
			EINVAL,
			"the order of data is not known for %s; ask about IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ or IBV_WR_SEND",
			opcode_name(opcode));
	if (request->flags != 0)
		return refuse(EINVAL, "the flags are 0x%x; pass 0", request->flags);
	r = get_and_query(session, request->qp, &qp, &attr);
	if (r < 0)
		return r;

	call_answer_value(
		call, attr.qp_state == IBV_QPS_RTS && qp->object.context->unordered_mrs == 0 &&
			      qp_type_carries(qp->type, opcode) &&
			      COMMAND(qp->object.context,
				      ops_of(&qp->object)
					      ->query_qp_data_in_order(qp->verbs, opcode, 0)) == 1);
	return 0;
}
