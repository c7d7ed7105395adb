/* SPDX-License-Identifier: MIT */
#include "tests/connectx/qp.h"

#include "tests/connectx/fabric.h"
#include "tests/connectx/port.h"
#include "tests/connectx/states.h"

/* Version 3 of enhanced connection establishment, with one option. */
#define ECE_OPTIONS 0x30000002

struct mlx5_cqe64 qp_cqe(const struct qp *qp, uint16_t index, uint8_t opcode, uint8_t syndrome)
{
	union {
		struct mlx5_cqe64 good;
		struct mlx5_err_cqe bad;
	} cqe = { .good = {
			  .srqn_uidx = htobe32(qp->user_index),
			  .sop_drop_qpn =
				  htobe32((uint32_t)opcode << 24 | object_number(&qp->object)),
			  .wqe_counter = htobe16(index),
		  } };

	cqe.bad.syndrome = syndrome;
	return cqe.good;
}

void qp_drop_send(struct qp *qp)
{
	if (qp->sending.packet)
		fabric_release(qp->sending.packet);
	qp->sending = (struct sending){};
}

void qps_excuse_queued_work(void)
{
	struct qp *qp;
	struct srq *srq;

	list_for_each(qp, objects_of(KIND_QP), object.in_kind) {
		qp->send.excused = queue_waiting(&qp->send);
		qp->recv.excused = queue_waiting(&qp->recv);
		qp->receiving.is_excused = true;
	}
	list_for_each(srq, objects_of(KIND_SRQ), object.in_kind)
		srq->queue.excused = queue_waiting(&srq->queue);
}

static void release(struct object *object)
{
	qp_drop_send(container_of(object, struct qp, object));
}

/* One buffer has the receive queue and then the send queue. */
static void find_queues(struct qp *qp, const struct mlx5_ib_create_qp *mlx5_in)
{
	const __be32 *records = address_to_pointer(mlx5_in->db_addr);

	qp->recv = (struct queue){ .wqes = address_to_pointer(mlx5_in->buf_addr),
				   .record = &records[MLX5_RCV_DBR],
				   .size = mlx5_in->rq_wqe_count,
				   .stride = 1U << mlx5_in->rq_wqe_shift };
	qp->send = (struct queue){ .wqes = qp->recv.wqes + (size_t)qp->recv.size * qp->recv.stride,
				   .record = &records[MLX5_SND_DBR],
				   .size = mlx5_in->sq_wqe_count,
				   .stride = MLX5_SEND_WQE_BB };
}

int qp_create(const struct command *command)
{
	const struct ib_uverbs_create_qp *in = command->in;
	const struct mlx5_ib_create_qp *mlx5_in = command->mlx5_in;
	struct mlx5_ib_create_qp_resp *mlx5_out = command->mlx5_out;
	struct object *pd = object_get(command, KIND_PD, in->pd_handle);
	struct cq *send_cq = object_get(command, KIND_CQ, in->send_cq_handle);
	struct cq *recv_cq = object_get(command, KIND_CQ, in->recv_cq_handle);
	struct srq *srq = in->is_srq ? object_get(command, KIND_SRQ, in->srq_handle) : NULL;
	struct qp *qp;

	if (in->qp_type != IBV_QPT_RC && in->qp_type != IBV_QPT_UC && in->qp_type != IBV_QPT_UD)
		return -EOPNOTSUPP;
	if (!pd || !send_cq || !recv_cq || (in->is_srq && !srq) ||
	    MAX(mlx5_in->sq_wqe_count, mlx5_in->rq_wqe_count) > MAX_QUEUE)
		return -EINVAL;
	qp = object_new(command->context, KIND_QP, sizeof(*qp));
	if (!qp)
		return -ENOMEM;

	qp->object.user_handle = in->user_handle;
	qp->object.release = release;
	qp->type = in->qp_type;
	qp->pd = pd;
	qp->send_cq = send_cq;
	qp->recv_cq = recv_cq;
	qp->srq = srq;
	object_use(&qp->object, pd);
	object_use(&qp->object, &send_cq->object);
	object_use(&qp->object, &recv_cq->object);
	if (srq)
		object_use(&qp->object, &srq->object);
	find_queues(qp, mlx5_in);
	qp->user_index = mlx5_in->uidx;
	qp->attr.sq_sig_all = in->sq_sig_all;

	*(struct ib_uverbs_create_qp_resp *)command->out = (struct ib_uverbs_create_qp_resp){
		qp->object.handle, object_number(&qp->object), in->max_send_wr,	    in->max_recv_wr,
		in->max_send_sge,  in->max_recv_sge,	       in->max_inline_data,
	};
	qp->ece_options = mlx5_out->ece_options = qp->type == IBV_QPT_RC ? ECE_OPTIONS : 0;
	return 0;
}

static bool are_in_range(const struct ib_uverbs_modify_qp *in)
{
	const uint32_t mask = in->attr_mask;

	return !(mask & IBV_QP_PORT && in->port_num != 1) &&
	       !(mask & IBV_QP_PKEY_INDEX && in->pkey_index >= port_pkeys()) &&
	       !(mask & IBV_QP_PATH_MTU &&
		 (in->path_mtu < IBV_MTU_256 || in->path_mtu > IBV_MTU_4096)) &&
	       !(mask & IBV_QP_MAX_QP_RD_ATOMIC && in->max_rd_atomic > MAX_RD_ATOMIC) &&
	       !(mask & IBV_QP_MAX_DEST_RD_ATOMIC && in->max_dest_rd_atomic > MAX_RD_ATOMIC);
}

static void set_attributes(struct ib_uverbs_query_qp_resp *attr,
			   const struct ib_uverbs_modify_qp *in)
{
#define SET(bit, member, value) \
	(attr->member = in->attr_mask & IBV_QP_##bit ? (value) : attr->member)
	SET(AV, dest, in->dest);
	SET(QKEY, qkey, in->qkey);
	SET(RQ_PSN, rq_psn, in->rq_psn & PSN_MASK);
	SET(SQ_PSN, sq_psn, in->sq_psn & PSN_MASK);
	SET(DEST_QPN, dest_qp_num, in->dest_qp_num);
	SET(ACCESS_FLAGS, qp_access_flags, in->qp_access_flags & ~IBV_ACCESS_LOCAL_WRITE);
	SET(PKEY_INDEX, pkey_index, in->pkey_index);
	SET(PATH_MTU, path_mtu, in->path_mtu);
	SET(MAX_QP_RD_ATOMIC, max_rd_atomic, (uint8_t)round_up_pow2(in->max_rd_atomic));
	SET(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic, (uint8_t)round_up_pow2(in->max_dest_rd_atomic));
	SET(MIN_RNR_TIMER, min_rnr_timer, in->min_rnr_timer & 31);
	SET(PORT, port_num, in->port_num);
	SET(TIMEOUT, timeout, in->timeout & 31);
	SET(RETRY_CNT, retry_cnt, in->retry_cnt & 7);
	SET(RNR_RETRY, rnr_retry, in->rnr_retry & 7);
#undef SET
}

static void reset(struct qp *qp)
{
	qp_drop_send(qp);
	qp->send.taken = qp->send.excused = qp->recv.taken = qp->recv.excused = 0;
	qp->receiving = (struct receiving){};
	qp->is_established = qp->has_told_last_wqe = false;
	qp->attr = (struct ib_uverbs_query_qp_resp){ .sq_sig_all = qp->attr.sq_sig_all };
}

/* The extended command starts with the plain one. */
int qp_modify(const struct command *command)
{
	struct ib_uverbs_modify_qp in = *(const struct ib_uverbs_modify_qp *)command->in;
	const struct mlx5_ib_modify_qp *mlx5_in = command->mlx5_in;
	struct mlx5_ib_modify_qp_resp *mlx5_out = command->mlx5_out;
	struct qp *qp = object_get(command, KIND_QP, in.qp_handle);
	enum ibv_qp_state from, to;
	int r;

	if (!qp)
		return -EINVAL;
	from = in.attr_mask & IBV_QP_CUR_STATE ? in.cur_qp_state : qp->driver_state;
	to = in.attr_mask & IBV_QP_STATE ? in.qp_state : from;
	r = states_check(qp->type, from, to, in.attr_mask);
	if (r == 0 && in.attr_mask & IBV_QP_AV)
		r = port_resolve(&in.dest);
	if (r < 0)
		return r;
	if (!are_in_range(&in) || (from != qp->state && to != IBV_QPS_RESET && to != IBV_QPS_ERR))
		return -EINVAL;

	in.dest.flow_label &= FLOW_LABEL_MASK;
	set_attributes(&qp->attr, &in);
	qp->state = qp->driver_state = to;
	if (to == IBV_QPS_RESET)
		reset(qp);
	if (mlx5_in->ece_options)
		qp->ece_options &= mlx5_in->ece_options;
	mlx5_out->ece_options = qp->ece_options;
	fabric_wake_self();
	return 0;
}

int qp_query(const struct command *command)
{
	const struct ib_uverbs_query_qp *in = command->in;
	struct ib_uverbs_query_qp_resp *out = command->out;
	struct qp *qp = object_get(command, KIND_QP, in->qp_handle);

	if (!qp)
		return -EINVAL;
	qp->driver_state = qp->state;
	*out = qp->attr;
	out->qp_state = out->cur_qp_state = qp->state;
	out->max_recv_wr = qp->recv.size;
	out->max_recv_sge = qp->recv.size ? qp->recv.stride / sizeof(struct mlx5_wqe_data_seg) : 0;
	return 0;
}

int qp_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_qp *in = command->in;
	struct ib_uverbs_destroy_qp_resp *out = command->out;

	return object_destroy_handle(command, KIND_QP, in->qp_handle, &out->events_reported);
}
