/* SPDX-License-Identifier: MIT */
#include "lib/verbs/qp.h"

#include <stdio.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/core/session.h"
#include "lib/core/sized.h"
#include "lib/verbs/cq.h"
#include "lib/verbs/srq.h"
#include "proto/convert.h"
#include "proto/defaults.h"
#include "proto/transport.h"

#define QP_ATTR_LEAST SIZE_THROUGH(struct vb_qp_attr, qp_context)
#define QP_FLAGS (VB_QP_SIGNAL_ALL | VB_QP_NO_RECV_WAIT | VB_QP_ATOMIC_WRITE)

/* Any value without bit 31 would do. */
#define DEFAULT_QKEY 0x11111111

/* Another thread may have made one since the worker destroyed this QP. */
static bool has_successor(const struct vb_qp *qp)
{
	const struct vb_qp *other;

	list_for_each(other, &qp->attr.recv_cq->receivers, in_receivers)
		if (other != qp && other->number == qp->number)
			return true;
	return false;
}

/* Frees what the completion stands for, if it is the QP's. */
static bool drop_if_from(const struct vb_cq *cq, const struct completion *completion,
			 const struct vb_qp *qp)
{
	if (completion->kind != SUBMIT_SRQ_RECV)
		return completion->queue == qp->object.handle;
	if (!qp->attr.srq || completion->qp_num != qp->number || cq != qp->attr.recv_cq ||
	    has_successor(qp))
		return false;

	recv_work_finish(recv_work(&qp->attr.srq->queue, completion->tag));
	return true;
}

/* Takes a QP's completions out of the ring, when the worker adds no more. Under the CQ's guard. */
static void cq_purge(struct vb_cq *cq, const struct vb_qp *qp)
{
	uint32_t end = cq->consumed, dropped = 0;

	while (end - cq->consumed <= cq->mask && cq_peek(cq, end))
		end++;

	/* The others close up toward the newest, and the room appears at the consumer's end. */
	for (uint32_t position = end; position-- != cq->consumed;) {
		const struct completion *completion = cq_peek(cq, position);

		if (drop_if_from(cq, completion, qp)) {
			dropped++;
		} else if (dropped > 0) {
			struct completion *later = cq_peek(cq, position + dropped);

			*later = *completion;
			*cq_times_of(later) = *cq_times_of(completion);
		}
	}
	cq->consumed += dropped;
	cq_publish(cq);
}

/* Forgets the QP's work and completions, as the worker has. With `leave`, its CQs forget it too. */
static void qp_purge(struct vb_qp *qp, bool leave)
{
	struct vb_cq *send_cq = qp->attr.send_cq, *recv_cq = qp->attr.recv_cq;

	guard_lock(send_cq->guard);
	cq_purge(send_cq, qp);
	send_queue_reset(&qp->send);
	if (leave)
		list_remove(&qp->in_senders);
	guard_unlock(send_cq->guard);

	guard_lock(recv_cq->guard);
	cq_purge(recv_cq, qp);
	recv_queue_reset(&qp->recv);
	if (leave)
		list_remove(&qp->in_receivers);
	guard_unlock(recv_cq->guard);
}

static void qp_release(struct object *object)
{
	struct vb_qp *qp = (struct vb_qp *)object;

	if (qp->has_joined_cqs)
		qp_purge(qp, true);
	recv_queue_clear(&qp->recv);
	send_queue_clear(&qp->send);
	domain_free(qp->memory);
}

static int read_attr(const struct vb_context *context, const struct vb_qp_attr *given,
		     struct vb_qp_attr *attr)
{
	int r = sized_import(attr, sizeof(*attr), given, QP_ATTR_LEAST, "VB_QP_ATTR");

	if (r < 0)
		return r;
	if (attr->flags & ~QP_FLAGS)
		return fail(EINVAL, "0x%x are not flags of a QP; use VB_QP_* values",
			    attr->flags & ~QP_FLAGS);
	if (!attr->send_cq || !attr->recv_cq)
		return fail(EINVAL, "a QP needs both send_cq and recv_cq; they may be the same CQ");
	if (attr->port > context->attr.phys_port_cnt)
		return fail(EINVAL, "there is no port %u; %s has ports 1 to %u", attr->port,
			    context->device.name, context->attr.phys_port_cnt);

	/* The worker checks the rest. These size what is allocated before it is asked. */
	qp_cap_fill_in(&attr->cap, &context->attr);
	if (attr->srq)
		attr->cap.max_recv_wr = attr->cap.max_recv_sge = 0;
	if (MAX(attr->cap.max_send_wr, attr->cap.max_recv_wr) > (uint32_t)context->attr.max_qp_wr)
		return fail(EINVAL, "max_send_wr is %u and max_recv_wr %u; %s allows %d",
			    attr->cap.max_send_wr, attr->cap.max_recv_wr, context->device.name,
			    context->attr.max_qp_wr);

	r = context_check_owns(context, attr->send_cq, "send_cq");
	if (r >= 0)
		r = context_check_owns(context, attr->recv_cq, "recv_cq");
	return r < 0 ? r : context_check_owns(context, attr->srq, "the SRQ");
}

static int init_queues(struct vb_qp *qp)
{
	const struct vb_qp_attr *attr = &qp->attr;
	const int r = send_queue_init(&qp->send, qp->pd, attr->cap.max_send_wr);

	if (r < 0 || attr->srq)
		return r;

	qp->recv.owner = &qp->object;
	qp->recv.kind = SUBMIT_RECV;
	qp->recv.submitter = qp->submitter;
	qp->recv.may_page = qp_type_odp_caps(attr->type, &qp->object.context->native_odp) &
			    IBV_ODP_SUPPORT_RECV;
	qp->recv.no_wait = attr->flags & VB_QP_NO_RECV_WAIT;
	return recv_queue_init(&qp->recv, qp->pd, attr->cap.max_recv_wr, attr->cap.max_recv_sge);
}

static int qp_open(struct vb_qp *qp)
{
	Vb__CreateQp create = VB__CREATE_QP__INIT;
	CALL(.request = REQUEST(CREATE_QP, create_qp, &create), .answer = VB__REPLY__BODY_QP);
	Vb__Habits habits = VB__HABITS__INIT;
	Vb__QpCap cap;
	int r;

	qp_cap_to_wire(&cap, &qp->attr.cap);
	create.cap = &cap;
	create.pd = qp->pd->object.handle;
	create.type = qp->attr.type;
	create.send_cq = object_handle(qp->attr.send_cq);
	create.recv_cq = object_handle(qp->attr.recv_cq);
	create.has_srq = create.has_signal_all = create.has_atomic_write = true;
	create.srq = object_handle(qp->attr.srq);
	create.signal_all = (qp->attr.flags & VB_QP_SIGNAL_ALL) != 0;
	create.atomic_write = (qp->attr.flags & VB_QP_ATOMIC_WRITE) != 0;
	create.habits = &habits;
	habits.has_no_recv_wait = habits.has_port = true;
	habits.no_recv_wait = (qp->attr.flags & VB_QP_NO_RECV_WAIT) != 0;
	habits.port = qp->attr.port;
	r = session_call(qp->object.session, &call);
	if (r < 0)
		return r;

	qp->number = call.reply->qp->qp_num;
	qp->attr.cap.max_inline_data = MIN(call.reply->qp->cap->max_inline_data, RING_MAX_INLINE);
	qp->object.support = (enum vb_support)call.reply->qp->support;
	return object_adopt_new(&qp->object, call.reply->qp->handle);
}

static void join(struct vb_cq *cq, struct list *members, struct list *member)
{
	guard_lock(cq->guard);
	list_append(members, member);
	guard_unlock(cq->guard);
}

/* The caller releases `*out` in any case. */
static int qp_new(struct vb_pd *pd, const struct vb_qp_attr *attr, struct vb_qp **out)
{
	struct allocation memory;
	struct vb_qp *qp;
	const int r = domain_alloc(pd, sizeof(*qp), VB_RESOURCE_QP, &memory);

	if (r < 0)
		return r;
	qp = *out = memory.data;
	context_init_object(pd->object.context, &qp->object, &qp_object_type);
	qp->memory = memory;
	qp->pd = pd;
	qp->attr = *attr;
	qp->is_datagram = qp_type_of(attr->type)->is_datagram;
	qp->submitter = domain_submitter(pd);
	qp->qkey = DEFAULT_QKEY;
	guard_init(&qp->changing, GUARD_LOCK);
	return init_queues(qp);
}

static void join_cqs(struct vb_qp *qp)
{
	join(qp->attr.send_cq, &qp->attr.send_cq->senders, &qp->in_senders);
	join(qp->attr.recv_cq, &qp->attr.recv_cq->receivers, &qp->in_receivers);
	qp->has_joined_cqs = true;
}

int vb_create_qp(struct vb_pd *pd, const struct vb_qp_attr *given, struct vb_qp **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct vb_qp *qp = NULL;
	struct vb_qp_attr attr;
	int r;

	r = read_attr(pd->object.context, given, &attr);
	if (r >= 0)
		r = qp_new(pd, &attr, &qp);
	if (r >= 0)
		r = qp_open(qp);
	if (r < 0)
		return r;

	join_cqs(qp);
	*out = TAKE_PTR(qp);
	return 0;
}

static struct vb_qp_attr attr_from_kept(const struct vb_session *session, const Vb__Kept *kept)
{
	const Vb__KeptQp *from = kept->qp;
	struct vb_qp_attr attr =
		VB_QP_ATTR(.type = from->type,
			   .flags = (from->signal_all ? VB_QP_SIGNAL_ALL : 0) |
				    (from->atomic_write ? VB_QP_ATOMIC_WRITE : 0) |
				    (kept->habits->no_recv_wait ? VB_QP_NO_RECV_WAIT : 0),
			   .send_cq = object_lookup(session, from->send_cq, &cq_object_type),
			   .recv_cq = object_lookup(session, from->recv_cq, &cq_object_type),
			   .srq = object_lookup(session, from->srq, &srq_object_type),
			   .port = from->port ? from->port : kept->habits->port);

	qp_cap_from_wire(&attr.cap, from->qp->cap);
	return attr;
}

static int qp_restore(const struct kept *kept, void **out)
{
	const Vb__KeptQp *from = kept->wire->qp;
	struct vb_qp_attr attr = {};
	struct vb_qp *qp = NULL;
	int r;

	if (kept->pd && from && kept->wire->habits)
		attr = attr_from_kept(kept->session, kept->wire);
	if (!attr.send_cq || !attr.recv_cq)
		return fail_bad_kept(kept);
	r = qp_new(kept->pd, &attr, &qp);
	*out = qp;
	if (r < 0)
		return r;

	qp->number = from->qp->qp_num;
	qp->state = from->state;
	qp->psn = from->sq_psn;
	/* A UD QP gets its port and its Q_Key together. */
	if (qp->is_datagram && from->port)
		qp->qkey = from->qkey;
	qp->send.posted = qp->send.retired = from->next_send;
	join_cqs(qp);
	return recv_queue_restore(&qp->recv, kept);
}

static void qp_explain_event(struct object *object, const char *meaning, struct vb_event *event)
{
	event->qp = (struct vb_qp *)object;
	(void)snprintf(event->reason, sizeof(event->reason), "QP %u %s", event->qp->number,
		       meaning);
}

static uint32_t qp_number(const void *qp)
{
	return vb_qp_num(qp);
}

int vb_destroy_qp(struct vb_qp *qp)
{
	return object_destroy_with_events(&qp->object, NULL);
}

uint32_t vb_qp_num(const struct vb_qp *qp)
{
	return qp->number;
}

struct ibv_qp_cap vbi_qp_cap(const struct vb_qp *qp)
{
	return qp->attr.cap;
}

void *vb_qp_context(const struct vb_qp *qp)
{
	return qp->attr.qp_context;
}

enum vb_support vb_qp_support(const struct vb_qp *qp)
{
	return qp->object.support;
}

void vb_set_qp_context(struct vb_qp *qp, void *qp_context)
{
	qp->attr.qp_context = qp_context;
}

struct vb_pd *vb_pd_of_qp(const struct vb_qp *qp)
{
	return qp->pd;
}

/* Changing and querying */

static void note_step(struct vb_qp *qp, const struct qp_step *step)
{
	if (step->mask & IBV_QP_STATE)
		qp->state = step->attr.qp_state;
	if (qp->state == IBV_QPS_RESET)
		qp->connection = NULL;
	if (step->mask & IBV_QP_QKEY)
		qp->qkey = step->attr.qkey;
	if (step->mask & IBV_QP_SQ_PSN)
		qp->psn = step->attr.sq_psn;
	if (step->mask & IBV_QP_PORT) {
		qp->attr.port = step->attr.port_num;
		if (qp->route.port != qp->attr.port)
			qp->route.port = 0;
	}
}

/* Sets `*done` to the number of steps that the worker has taken. */
static int ask_for_steps(struct vb_session *session, uint32_t handle, const struct qp_step *steps,
			 size_t count, size_t *done)
{
	Vb__ModifyQp__Step messages[MAX_MODIFY_STEPS], *pointers[MAX_MODIFY_STEPS];
	struct wire_qp_attr attrs[MAX_MODIFY_STEPS];
	Vb__ModifyQp modify = VB__MODIFY_QP__INIT;
	CALL(.request = REQUEST(MODIFY_QP, modify_qp, &modify), .answer = VB__REPLY__BODY_VALUE);
	int r;

	assert(count <= MAX_MODIFY_STEPS);
	for (size_t i = 0; i < count; i++) {
		vb__modify_qp__step__init(pointers[i] = &messages[i]);
		qp_attr_to_wire(&attrs[i], &steps[i].attr);
		messages[i].attr = &attrs[i].attr;
		messages[i].mask = (uint32_t)steps[i].mask;
	}
	modify.qp = handle;
	modify.steps = pointers;
	modify.n_steps = count;

	r = session_call(session, &call);
	*done = call.reply && call.reply->body_case == VB__REPLY__BODY_VALUE
			? MIN(count, call.reply->value)
			: 0;
	return r;
}

int qp_modify_steps(struct vb_qp *qp, const struct qp_step *steps, size_t count)
{
	size_t done;
	const int r = ask_for_steps(qp->object.session, qp->object.handle, steps, count, &done);

	for (size_t i = 0; i < done; i++)
		note_step(qp, &steps[i]);
	return r;
}

void qp_move_to_error(struct vb_session *session, uint32_t handle)
{
	const struct qp_step step = { { .qp_state = IBV_QPS_ERR }, IBV_QP_STATE };
	enum ibv_qp_state state;
	struct vb_qp *qp;
	size_t done;

	if (ask_for_steps(session, handle, &step, 1, &done) < 0)
		return;

	SCOPED_LOCK(&session->objects.lock);
	qp = object_lookup(session, handle, &qp_object_type);
	/* Another thread may have reset it since. */
	state = qp ? qp->state : IBV_QPS_RESET;
	if (state != IBV_QPS_RESET)
		atomic_compare_exchange_strong(&qp->state, &state, IBV_QPS_ERR);
}

/* A post that the worker met after the request would be a violation, so posts are refused first. */
static int reset(struct vb_qp *qp, const struct qp_step *step)
{
	enum ibv_qp_state before;
	int r;

	guard_lock(&qp->submitter->guard);
	before = atomic_exchange(&qp->state, IBV_QPS_RESET);
	guard_unlock(&qp->submitter->guard);

	r = qp_modify_steps(qp, step, 1);
	if (r < 0) {
		qp->state = before;
		return r;
	}
	guard_lock(&qp->submitter->guard);
	qp_purge(qp, false);
	guard_unlock(&qp->submitter->guard);
	return 0;
}

int vb_modify_qp(struct vb_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	const struct qp_step step = { *attr, mask };

	SCOPED_GUARD(&qp->changing);

	if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET)
		return reset(qp, &step);
	return qp_modify_steps(qp, &step, 1);
}

int vb_query_qp(struct vb_qp *qp, struct ibv_qp_attr *out, size_t size,
		struct vb_qp_attr *init_attr)
{
	Vb__QueryQp query = VB__QUERY_QP__INIT;
	CALL(.request = REQUEST(QUERY_QP, query_qp, &query), .answer = VB__REPLY__BODY_QP_ATTR);
	struct ibv_qp_attr attr;
	int r;

	r = init_attr ? sized_check(init_attr, QP_ATTR_LEAST, "VB_QP_ATTR") : 0;
	if (r < 0)
		return r;

	SCOPED_GUARD(&qp->changing);
	query.qp = qp->object.handle;
	r = session_call(qp->object.session, &call);
	if (r < 0)
		return r;

	qp_attr_from_wire(&attr, call.reply->qp_attr);
	r = out ? sized_copy(out, size, &attr, sizeof(attr)) : 0;
	if (r == 0 && init_attr)
		sized_export(init_attr, &qp->attr, sizeof(qp->attr));
	return r;
}

static int call_for_ece(const struct vb_qp *qp, struct call *call, struct ibv_ece *ece)
{
	const int r = session_call(qp->object.session, call);

	if (r < 0)
		return r;
	*ece = (struct ibv_ece){ call->reply->ece->vendor_id, call->reply->ece->options };
	return 0;
}

int vb_query_ece(struct vb_qp *qp, struct ibv_ece *ece)
{
	Vb__QueryEce query = VB__QUERY_ECE__INIT;
	CALL(.request = REQUEST(QUERY_ECE, query_ece, &query), .answer = VB__REPLY__BODY_ECE);
	struct vb_context *context = qp->object.context;
	int r;

	if (context->lacks_ece)
		return fail(EOPNOTSUPP,
			    "%s has no enhanced connection establishment; connect without it",
			    vb_device_name(&context->device));
	query.qp = qp->object.handle;
	r = call_for_ece(qp, &call, ece);
	if (r == -EOPNOTSUPP)
		context->lacks_ece = true;
	return r;
}

int vb_set_ece(struct vb_qp *qp, struct ibv_ece *ece)
{
	Vb__SetEce set = VB__SET_ECE__INIT;
	CALL(.request = REQUEST(SET_ECE, set_ece, &set), .answer = VB__REPLY__BODY_ECE);
	Vb__Ece wire = VB__ECE__INIT;

	if (ece->comp_mask)
		return fail(EINVAL, "comp_mask is 0x%x; pass 0", ece->comp_mask);
	wire.vendor_id = ece->vendor_id;
	wire.options = ece->options;
	set.qp = qp->object.handle;
	set.ece = &wire;
	return call_for_ece(qp, &call, ece);
}

static Vb__McastGroup group_to_wire(const union ibv_gid *gid, uint16_t lid)
{
	Vb__McastGroup group = VB__MCAST_GROUP__INIT;

	group.gid = (ProtobufCBinaryData){ sizeof(gid->raw), (uint8_t *)gid->raw };
	group.lid = lid;
	return group;
}

int vb_attach_mcast(struct vb_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	Vb__AttachMcast attach = VB__ATTACH_MCAST__INIT;
	CALL(.request = REQUEST(ATTACH_MCAST, attach_mcast, &attach));
	Vb__McastGroup group = group_to_wire(gid, lid);

	attach.qp = qp->object.handle;
	attach.group = &group;
	return session_call(qp->object.session, &call);
}

int vb_detach_mcast(struct vb_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	Vb__DetachMcast detach = VB__DETACH_MCAST__INIT;
	CALL(.request = REQUEST(DETACH_MCAST, detach_mcast, &detach));
	Vb__McastGroup group = group_to_wire(gid, lid);

	detach.qp = qp->object.handle;
	detach.group = &group;
	return session_call(qp->object.session, &call);
}

int vb_query_qp_data_in_order(struct vb_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	Vb__QueryDataInOrder query = VB__QUERY_DATA_IN_ORDER__INIT;
	CALL(.request = REQUEST(QUERY_DATA_IN_ORDER, query_data_in_order, &query),
	     .answer = VB__REPLY__BODY_VALUE);
	int r;

	query.qp = qp->object.handle;
	query.opcode = opcode;
	query.flags = flags;
	r = session_call(qp->object.session, &call);
	return r < 0 ? r : call.reply->value == 1;
}

DEFINE_OBJECT_TYPE(qp, QP, object_hides_nothing, qp_release, qp_restore, qp_explain_event,
		   qp_number);
