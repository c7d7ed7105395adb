/* SPDX-License-Identifier: MIT */
/* Posting work requests to a queue pair. */
#include "daemon/device/soft/injection.h"
#include "daemon/device/soft/requester.h"
#include "daemon/device/soft/responder.h"

/* A Q_Key with this bit stands for the QP's own. */
#define QKEY_CONTROLLED (UINT32_C(1) << 31)

static const struct opcode {
	uint8_t operation, flags;
} opcodes[] = {
	[IBV_WR_RDMA_WRITE] = { SOFT_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { SOFT_WRITE, SOFT_IMMEDIATE },
	[IBV_WR_SEND] = { SOFT_SEND },
	[IBV_WR_SEND_WITH_IMM] = { SOFT_SEND, SOFT_IMMEDIATE },
	[IBV_WR_RDMA_READ] = { SOFT_READ },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { SOFT_COMPARE_SWAP },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { SOFT_FETCH_ADD },
};

static int check_send(const struct soft_qp *qp, const struct ibv_send_wr *wr)
{
	if (qp->attr.qp_state < IBV_QPS_RTS || (uint32_t)wr->num_sge > qp->attr.cap.max_send_sge)
		return EINVAL;
	if ((size_t)wr->opcode >= ARRAY_SIZE(opcodes) ||
	    !soft_type_has(qp->ibv.qp_type, opcodes[wr->opcode].operation))
		return EINVAL;
	if (qp->ibv.qp_type == IBV_QPT_UD && !wr->wr.ud.ah)
		return EINVAL;
	return qp->requester.queue.count == qp->requester.queue.depth ? ENOMEM : 0;
}

static void set_target(const struct soft_qp *qp, const struct ibv_send_wr *wr,
		       struct soft_send *send)
{
	struct soft_request *request = &send->request;

	if (qp->ibv.qp_type == IBV_QPT_UD) {
		const struct soft_path *path = &soft_ah(wr->wr.ud.ah)->path;
		const uint32_t qkey = wr->wr.ud.remote_qkey;

		request->target = wr->wr.ud.remote_qpn & SOFT_24_BITS;
		request->key = qkey & QKEY_CONTROLLED ? qp->attr.qkey : qkey;
		request->route = path->route;
		request->service_level = path->service_level;
		/* The specification has a datagram above the MTU vanish without an error. */
		send->reachable = path->reachable && request->total <= SOFT_MTU_BYTES;
		return;
	}

	request->target = qp->attr.dest_qp_num;
	if (soft_request_is_atomic(request)) {
		request->address = wr->wr.atomic.remote_addr;
		request->key = wr->wr.atomic.rkey;
		request->compare_add = wr->wr.atomic.compare_add;
		request->swap = wr->wr.atomic.swap;
	} else if (request->operation != SOFT_SEND) {
		request->address = wr->wr.rdma.remote_addr;
		request->key = wr->wr.rdma.rkey;
	}
}

static void copy_inline(const struct ibv_send_wr *wr, uint8_t *to)
{
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (sge->length > 0)
			memcpy(to, address_to_pointer(sge->addr), sge->length);
		to += sge->length;
	}
}

static int set_data(const struct soft_qp *qp, const struct ibv_send_wr *wr, struct soft_send *send)
{
	uint64_t total = 0;

	send->n_sges = (uint32_t)wr->num_sge;
	for (uint32_t i = 0; i < send->n_sges; i++) {
		send->sges[i] = wr->sg_list[i];
		total += send->sges[i].length;
	}

	send->is_inline =
		(wr->send_flags & IBV_SEND_INLINE) && soft_request_has_data(&send->request);
	if (send->is_inline) {
		if (total > qp->attr.cap.max_inline_data)
			return EINVAL;
		copy_inline(wr, (uint8_t *)send->sges);
	}

	send->request.total = (uint32_t)total;
	send->status = IBV_WC_SUCCESS;
	if (total > SOFT_MAX_MESSAGE_BYTES ||
	    (soft_request_is_atomic(&send->request) && total != SOFT_ATOMIC_BYTES))
		send->status = IBV_WC_LOC_LEN_ERR;
	return 0;
}

static int push_send(struct soft_qp *qp, const struct ibv_send_wr *wr)
{
	struct soft_queue *queue = &qp->requester.queue;
	int error = check_send(qp, wr);
	const struct opcode *opcode;
	struct soft_send *send;

	if (error)
		return error;

	opcode = &opcodes[wr->opcode];
	send = soft_queue_at(queue, queue->count);
	send->wr_id = wr->wr_id;
	send->posted_at = unlikely(soft_is_faulty) ? clock_now() : 0;
	send->signaled = qp->signal_all || (wr->send_flags & IBV_SEND_SIGNALED);
	send->fenced = wr->send_flags & IBV_SEND_FENCE;
	send->request = (struct soft_request){
		.source = qp->ibv.qp_num,
		.immediate = opcode->flags & SOFT_IMMEDIATE ? wr->imm_data : 0,
		.qp_type = (uint8_t)qp->ibv.qp_type,
		.operation = opcode->operation,
		.flags = opcode->flags | (wr->send_flags & IBV_SEND_SOLICITED ? SOFT_SOLICITED : 0),
	};
	error = set_data(qp, wr, send);
	if (error)
		return error;
	set_target(qp, wr, send);
	queue->count++;
	return 0;
}

int soft_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct soft_qp *qp = soft_qp(ibv);
	SOFT_GUARDED(qp->guard);
	SOFT_LOCKED;
	int error = 0;

	while (wr && (error = push_send(qp, wr)) == 0)
		wr = wr->next;
	if (error)
		*bad_wr = wr;

	if (qp->attr.qp_state == IBV_QPS_ERR)
		soft_requester_flush(qp);
	else
		soft_requester_run(qp);
	return error;
}

int soft_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct soft_qp *qp = soft_qp(ibv);
	SOFT_GUARDED(qp->guard);
	SOFT_LOCKED;
	int error;

	if (ibv->srq || qp->attr.qp_state == IBV_QPS_RESET) {
		*bad_wr = wr;
		return EINVAL;
	}
	error = soft_rq_post(&qp->own_rq, wr, bad_wr);
	if (qp->attr.qp_state == IBV_QPS_ERR)
		soft_responder_flush(qp);
	return error;
}
