/* SPDX-License-Identifier: MIT */
#include "tests/connectx/responder.h"

#include <string.h>

#include "tests/connectx/engine.h"
#include "tests/connectx/fabric.h"
#include "tests/connectx/grh.h"
#include "tests/connectx/wqe.h"

#define CQE_HAS_GRH (1U << 28)

/* Returns false if there is none. */
static bool take_receive(struct qp *qp)
{
	struct queue *queue = qp->srq ? &qp->srq->queue : &qp->recv;
	struct receiving *receiving = &qp->receiving;

	if (receiving->is_taken)
		return true;
	if (queue_waiting(queue) == 0)
		return false;
	if (queue_waiting(queue) > queue->size)
		complain("the receive queue of QP %#x is overrun", object_number(&qp->object));

	receiving->is_taken = true;
	receiving->is_excused = queue->excused > 0;
	receiving->index = qp->srq ? srq_take(qp->srq) : queue->taken;
	if (!qp->srq)
		queue_advance(queue, 1);
	return true;
}

/* A key that is never valid ends the list, unless that fills the WQE. */
static struct sges sges_of_receive(const struct qp *qp)
{
	const struct queue *queue = qp->srq ? &qp->srq->queue : &qp->recv;
	const struct mlx5_wqe_data_seg *first = queue_at(queue, qp->receiving.index);
	const struct mlx5_wqe_data_seg *end = first + queue->stride / sizeof(*first);
	struct sges sges = { first, 0,
			     qp_access(qp, IBV_ACCESS_LOCAL_WRITE, IBV_ODP_SUPPORT_RECV) };

	if (qp->srq) {
		/* Past the link to the next WQE. */
		sges.list++;
		sges.access.pd = qp->srq->object.uses[0];
		sges.access.operation = IBV_ODP_SUPPORT_SRQ_RECV;
	}
	sges.access.is_excused = qp->receiving.is_excused;
	while (sges.list + sges.count < end &&
	       be32toh(sges.list[sges.count].lkey) != MLX5_INVALID_LKEY)
		sges.count++;
	return sges;
}

static void fail_receive(struct qp *qp, uint8_t syndrome)
{
	const struct mlx5_cqe64 cqe = qp_cqe(qp, qp->receiving.index, 0, syndrome);

	cq_push(qp->recv_cq, &cqe, MLX5_CQE_RESP_ERR, true);
	qp->receiving.is_taken = false;
	qp->state = IBV_QPS_ERR;
}

static uint8_t cqe_opcode_for(uint8_t opcode)
{
	switch (opcode) {
	case MLX5_OPCODE_SEND:
		return MLX5_CQE_RESP_SEND;
	case MLX5_OPCODE_SEND_IMM:
		return MLX5_CQE_RESP_SEND_IMM;
	case MLX5_OPCODE_SEND_INVAL:
		return MLX5_CQE_RESP_SEND_INV;
	default:
		return MLX5_CQE_RESP_WR_IMM;
	}
}

static void complete_receive(struct qp *qp, const struct packet *packet)
{
	const struct route *route = &packet->route;
	const bool is_datagram = qp->type == IBV_QPT_UD;
	const uint32_t level = host_has_roce() ? grh_kind(route) : route->sl;
	struct mlx5_cqe64 cqe = qp_cqe(qp, qp->receiving.index, 0, 0);

	cqe.byte_cnt = htobe32(packet->total + (is_datagram ? sizeof(struct ibv_grh) : 0));
	cqe.imm_inval_pkey = packet->immediate;
	cqe.slid = htobe16(host_has_roce() ? 0 : PORT_LID);
	cqe.flags_rqpn = htobe32((is_datagram && route->is_global ? CQE_HAS_GRH : 0) | level << 24 |
				 packet->source_qp);
	cq_push(qp->recv_cq, &cqe, cqe_opcode_for(packet->opcode), packet->is_solicited);
	qp->receiving.is_taken = false;
}

/* Without a GRH, the first 40 bytes of the receive stay as they are. */
static uint8_t scatter_datagram(const struct sges *sges, struct packet *packet)
{
	const struct ibv_grh grh = grh_of(packet);
	uint8_t syndrome = sges_scatter(sges, sizeof(grh), packet);

	if (!syndrome && sges_length(sges) < sizeof(grh))
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
	if (syndrome || !packet->route.is_global)
		return syndrome;

	/* The payload has been stored, so the header can go by way of its place. */
	memcpy(packet->data, &grh, sizeof(grh));
	packet->length = sizeof(grh);
	syndrome = sges_scatter(sges, 0, packet);
	packet->length = packet->total;
	return syndrome;
}

static enum answer receive(struct qp *qp, struct packet *packet)
{
	const struct access to_invalidate = qp_access(qp, 0, 0);
	struct sges sges;
	uint8_t syndrome;

	if (!take_receive(qp))
		return ANSWER_NOT_READY;
	sges = sges_of_receive(qp);
	syndrome = qp->type == IBV_QPT_UD ? scatter_datagram(&sges, packet)
					  : sges_scatter(&sges, packet->offset, packet);
	if (!syndrome && packet_is_last(packet) && packet->opcode == MLX5_OPCODE_SEND_INVAL &&
	    !window_invalidate(&to_invalidate, be32toh(packet->immediate)))
		syndrome = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;

	if (syndrome) {
		fail_receive(qp, syndrome);
		return syndrome == MLX5_CQE_SYNDROME_LOCAL_PROT_ERR ? ANSWER_OPERATION_ERROR
								    : ANSWER_INVALID_REQUEST;
	}
	if (packet_is_last(packet))
		complete_receive(qp, packet);
	return ANSWER_ACK;
}

/* It is atomic among the device's operations, as IBV_ATOMIC_HCA says, and not with the CPU's. */
static bool do_atomic(struct packet *packet, uint64_t address)
{
	uint64_t values[2];

	if (!fabric_load(packet, 0, address, sizeof(*values)))
		return false;
	memcpy(values, packet->data, sizeof(*values));
	if (packet->opcode == MLX5_OPCODE_ATOMIC_FA)
		values[1] = values[0] + packet->swap_or_add;
	else if (values[0] == packet->compare)
		values[1] = packet->swap_or_add;
	else
		return true;
	memcpy(packet->data, values, sizeof(values));
	return fabric_store(packet, sizeof(*values), address, sizeof(*values));
}

static struct access remote_access(const struct qp *qp, uint8_t opcode)
{
	if (opcode_is_atomic(opcode))
		return qp_access(qp, IBV_ACCESS_REMOTE_ATOMIC, IBV_ODP_SUPPORT_ATOMIC);
	if (opcode == MLX5_OPCODE_RDMA_READ)
		return qp_access(qp, IBV_ACCESS_REMOTE_READ, IBV_ODP_SUPPORT_READ);
	return qp_access(qp, IBV_ACCESS_REMOTE_WRITE, IBV_ODP_SUPPORT_WRITE);
}

/* A message of no bytes needs no key. */
static bool move_data(const struct access *access, struct packet *packet)
{
	uint64_t address;
	bool moved;

	if (packet->total == 0)
		return true;
	if (!key_translate(access, packet->rkey, packet->address, packet->total, &address))
		return false;
	if (opcode_is_atomic(packet->opcode))
		moved = do_atomic(packet, address);
	else if (packet->opcode == MLX5_OPCODE_RDMA_READ)
		moved = fabric_load(packet, 0, address + packet->offset, packet->length);
	else
		moved = fabric_store(packet, 0, address + packet->offset, packet->length);
	if (!moved)
		key_note_missing(packet->rkey);
	return moved;
}

/* On RC the QP fails, and an event tells its owner. On UC the message is dropped. */
static enum answer reject(struct qp *qp, enum answer answer)
{
	if (qp->type == IBV_QPT_RC) {
		qp->state = IBV_QPS_ERR;
		object_raise(&qp->object, answer == ANSWER_ACCESS_ERROR ? IBV_EVENT_QP_ACCESS_ERR
									: IBV_EVENT_QP_REQ_ERR);
	}
	return answer;
}

static enum answer access_memory(struct qp *qp, struct packet *packet)
{
	const struct access access = remote_access(qp, packet->opcode);
	const bool completes =
		packet->opcode == MLX5_OPCODE_RDMA_WRITE_IMM && packet_is_last(packet);

	if (!(qp->attr.qp_access_flags & access.needs) ||
	    (opcode_is_atomic(packet->opcode) && packet->address % sizeof(uint64_t) != 0))
		return reject(qp, ANSWER_INVALID_REQUEST);
	if (completes && !take_receive(qp))
		return ANSWER_NOT_READY;
	if (!move_data(&access, packet))
		return reject(qp, ANSWER_ACCESS_ERROR);
	if (completes)
		complete_receive(qp, packet);
	return ANSWER_ACK;
}

static bool accepts(const struct qp *qp, const struct packet *packet)
{
	if (qp->type != packet->transport || qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
		return false;
	if (qp->type == IBV_QPT_UD)
		return packet->qkey == qp->attr.qkey;
	/* UC starts again with each message. */
	if (qp->type == IBV_QPT_UC && packet->offset == 0)
		return true;
	return packet->source_qp == qp->attr.dest_qp_num && packet->psn == qp->attr.rq_psn;
}

void responder_answer(struct packet *packet)
{
	struct qp *qp = object_find(KIND_QP, packet->destination_qp);

	if (!qp || !port_is_reached(&packet->route) || !accepts(qp, packet))
		return;
	if (qp->state == IBV_QPS_RTR && qp->type != IBV_QPT_UD && !qp->is_established)
		object_raise(&qp->object, IBV_EVENT_COMM_EST);
	qp->is_established = true;

	packet->answer =
		opcode_is_send(packet->opcode) ? receive(qp, packet) : access_memory(qp, packet);
	packet->rnr_timer = qp->attr.min_rnr_timer;
	if (packet->answer == ANSWER_ACK)
		qp->attr.rq_psn = (packet->psn + packet_psns(packet, qp->attr.path_mtu)) & PSN_MASK;
}

bool responder_flush(struct qp *qp)
{
	bool flushed = false;

	if (qp->state != IBV_QPS_ERR)
		return false;
	for (; qp->receiving.is_taken || (!qp->srq && take_receive(qp)); flushed = true)
		fail_receive(qp, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);

	if (!qp->srq) {
		/* To post a receive rings no doorbell. */
		engine_come_back_soon();
	} else if (!qp->has_told_last_wqe) {
		qp->has_told_last_wqe = true;
		object_raise(&qp->object, IBV_EVENT_QP_LAST_WQE_REACHED);
	}
	return flushed;
}
