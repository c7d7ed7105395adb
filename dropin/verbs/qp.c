/* SPDX-License-Identifier: MIT */
/* Queue pairs. */
#include <verbsd/private.h>

#include "base/cleanup.h"
#include "dropin/verbs/batch.h"
#include "dropin/verbs/newer.h"
#include "dropin/verbs/ops.h"
#include "proto/transport.h"

/* Programs give a QP the same flags as their MRs, and the kernel ignores these. */
#define MR_ONLY_ACCESS                                                                            \
	(IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB | \
	 IBV_ACCESS_OPTIONAL_RANGE | ACCESS_FLUSH)

static void qp_release(struct object *object)
{
	batch_free(((struct qp *)object)->batch);
}

static void qp_set_element(struct object *object, struct ibv_async_event *event)
{
	event->element.qp = &((struct qp *)object)->verbs;
}

DEFINE_OBJECT_TYPE(qp, qp_release, free, qp_set_element);

static struct vb_qp_attr translate_attr(const struct ibv_qp_init_attr *given)
{
	const struct ibv_qp_cap *cap = &given->cap;

	/* To libverbsd, a capacity of 0 means a default. */
	return VB_QP_ATTR(.type = given->qp_type, .flags = given->sq_sig_all ? VB_QP_SIGNAL_ALL : 0,
			  .send_cq = INNER(cq, given->send_cq),
			  .recv_cq = INNER(cq, given->recv_cq), .srq = INNER(srq, given->srq),
			  .cap = { .max_send_wr = MAX(cap->max_send_wr, 1),
				   .max_recv_wr = MAX(cap->max_recv_wr, 1),
				   .max_send_sge = MAX(cap->max_send_sge, 1),
				   .max_recv_sge = MAX(cap->max_recv_sge, 1),
				   .max_inline_data = cap->max_inline_data });
}

/* Leaves in `attr` what the QP was given. */
static int create_inner(struct vb_pd *pd, struct vb_qp_attr *attr, struct vb_qp **inner)
{
	const int r = vb_create_qp(pd, attr, inner);

	if (r >= 0)
		attr->cap = vbi_qp_cap(*inner);
	return r;
}

static int check_type(const char *verb, enum ibv_qp_type type)
{
	if (!qp_type_exists(type))
		return refuse(verb, EOPNOTSUPP, "verbsd lacks QPs of type %u; use RC, UC or UD",
			      type);
	return 0;
}

static struct qp *qp_new(const char *verb, struct ibv_pd *pd, struct ibv_qp_init_attr *given,
			 uint32_t flags)
{
	_cleanup_(freep) struct qp *qp = object_new(verb, pd->context, sizeof(*qp));
	struct vb_qp_attr attr = translate_attr(given);
	struct vb_qp *inner;

	attr.flags |= flags;
	if (!qp || report_probe(verb, create_inner(INNER(pd, pd), &attr, &inner)))
		return NULL;

	qp->cap = given->cap = attr.cap;
	qp->verbs = (struct ibv_qp){
		.context = pd->context,
		.qp_context = given->qp_context,
		.pd = pd,
		.send_cq = given->send_cq,
		.recv_cq = given->recv_cq,
		.srq = given->srq,
		.qp_num = vb_qp_num(inner),
		.state = IBV_QPS_RESET,
		.qp_type = given->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	qp->verbs.handle = object_add(&qp->object, inner, &qp_object_type);
	return TAKE_PTR(qp);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct qp *qp;

	/* An XRC QP's CQs may be anything, so this comes first. */
	if (check_type(__func__, qp_init_attr->qp_type))
		return NULL;
	qp = qp_new(__func__, pd, qp_init_attr, 0);
	return qp ? &qp->verbs : NULL;
}

static int check_extensions(const char *verb, const struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t mask = attr->comp_mask;

	if (mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
		     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return refuse(verb, EOPNOTSUPP,
			      "comp_mask is 0x%x; verbsd has only PD and SEND_OPS_FLAGS", mask);
	if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && attr->create_flags)
		return refuse(verb, EOPNOTSUPP, "create_flags is 0x%x; verbsd has none of them",
			      attr->create_flags);
	if (!(mask & IBV_QP_INIT_ATTR_PD) || !attr->pd)
		return refuse(verb, EINVAL, "a QP needs a pd, and IBV_QP_INIT_ATTR_PD");
	return 0;
}

static struct ibv_qp *create_qp_ex(_unused_ struct ibv_context *context,
				   struct ibv_qp_init_attr_ex *given)
{
	static const char verb[] = "ibv_create_qp_ex";
	struct ibv_qp_init_attr attr = { given->qp_context, given->send_cq, given->recv_cq,
					 given->srq,	    given->cap,	    given->qp_type,
					 given->sq_sig_all };
	_cleanup_(batch_freep) struct batch *batch = NULL;
	struct qp *qp;

	if (check_type(verb, given->qp_type) || check_extensions(verb, given))
		return NULL;
	if ((given->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && batch_new(verb, given, &batch))
		return NULL;
	qp = qp_new(verb, given->pd, &attr,
		    batch && (given->send_ops_flags & IBV_QP_EX_WITH_ATOMIC_WRITE)
			    ? VB_QP_ATOMIC_WRITE
			    : 0);
	if (!qp)
		return NULL;

	given->cap = attr.cap;
	if (batch)
		batch_attach(TAKE_PTR(batch), qp);
	return &qp->verbs;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return qp_of(qp)->batch ? &qp_of(qp)->extended : NULL;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct object *object = &qp_of(qp)->object;

	return object_destroyed(__func__, object, vb_destroy_qp(object->inner));
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	struct ibv_qp_attr changes = *attr;
	int error;

	changes.qp_access_flags &= ~MR_ONLY_ACCESS;
	error = report(__func__, vb_modify_qp(INNER(qp, qp), &changes, attr_mask));
	if (!error && (attr_mask & IBV_QP_STATE))
		qp->state = attr->qp_state;
	return error;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
		 struct ibv_qp_init_attr *init_attr)
{
	/* An old binary's struct has no room for the rate limit, and it does not ask for one. */
	const size_t size = attr_mask & IBV_QP_RATE_LIMIT
				    ? sizeof(*attr)
				    : offsetof(struct ibv_qp_attr, rate_limit);
	struct vb_qp_attr created = VB_QP_ATTR();
	const int error = report(__func__, vb_query_qp(INNER(qp, qp), attr, size, &created));

	if (error)
		return error;
	if (attr_mask & IBV_QP_STATE)
		qp->state = attr->qp_state;
	*init_attr = (struct ibv_qp_init_attr){
		.qp_context = qp->qp_context,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.srq = qp->srq,
		.cap = created.cap,
		.qp_type = qp->qp_type,
		.sq_sig_all = (created.flags & VB_QP_SIGNAL_ALL) != 0,
	};
	return 0;
}

/* It cannot fail. 0 promises nothing. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	int r;

	if (flags & ~(uint32_t)(IN_ORDER_RETURN_CAPS | IN_ORDER_DEVICE_ONLY))
		return 0;
	r = vb_query_qp_data_in_order(INNER(qp, qp), op, 0);
	if (report(__func__, r) || r == 0)
		return 0;
	return flags & IN_ORDER_RETURN_CAPS ? IN_ORDER_WHOLE_MESSAGE | IN_ORDER_128_BYTES : 1;
}

int ibv_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return report(__func__, vb_query_ece(INNER(qp, qp), ece));
}

int ibv_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	return report(__func__, vb_set_ece(INNER(qp, qp), ece));
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return report(__func__, vb_attach_mcast(INNER(qp, qp), gid, lid));
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return report(__func__, unless_ended(vb_detach_mcast(INNER(qp, qp), gid, lid)));
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct object *object = &qp_of(qp)->object;

	return object_report("ibv_post_send", object, vb_post_send(object->inner, wr, bad_wr));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct object *object = &qp_of(qp)->object;

	return object_report("ibv_post_recv", object, vb_post_recv(object->inner, wr, bad_wr));
}

void qp_set_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = create_qp_ex;
	verbs->context.ops.post_send = post_send;
	verbs->context.ops.post_recv = post_recv;
}
