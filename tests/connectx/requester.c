/* SPDX-License-Identifier: MIT */
#include "tests/connectx/requester.h"

#include <string.h>

#include "base/clock.h"
#include "tests/connectx/engine.h"
#include "tests/connectx/fabric.h"
#include "tests/connectx/wqe.h"

#define RNR_RETRY_FOR_EVER 7
#define QKEY_OF_THE_QP (1U << 31)

static void complete(struct qp *qp, const struct wqe *wqe, uint8_t syndrome)
{
	struct mlx5_cqe64 cqe = qp_cqe(qp, qp->send.taken, wqe->opcode, syndrome);

	if (syndrome) {
		cq_push(qp->send_cq, &cqe, MLX5_CQE_REQ_ERR, true);
	} else if (wqe->control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) {
		cqe.byte_cnt = htobe32((uint32_t)wqe->length);
		cq_push(qp->send_cq, &cqe, MLX5_CQE_REQ, false);
	}
	queue_advance(&qp->send, MIN(wqe->strides, queue_waiting(&qp->send)));
	qp_drop_send(qp);
	if (syndrome && qp->state == IBV_QPS_RTS)
		qp->state = qp->type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE;
}

static void address_datagram(const struct qp *qp, const struct mlx5_wqe_av *av,
			     struct packet *packet)
{
	const uint32_t global = be32toh(av->grh_gid_fl), qkey = be32toh(av->key.qkey.qkey);
	struct ib_uverbs_qp_dest address = {
		.flow_label = global & FLOW_LABEL_MASK,
		.sgid_index = global >> 20 & 0xff,
		.is_global = host_has_roce() || global >> 30 & 1,
		.dlid = be16toh(av->rlid),
		.sl = av->stat_rate_sl & 0xf,
		.traffic_class = av->tclass,
		.hop_limit = av->hop_limit,
	};

	memcpy(address.dgid, av->rgid, sizeof(address.dgid));
	packet->route = port_route(&address);
	packet->destination_qp = be32toh(av->dqp_dct) & 0xffffff;
	packet->qkey = qkey & QKEY_OF_THE_QP ? qp->attr.qkey : qkey;
}

static void write_headers(const struct qp *qp, const struct wqe *wqe, struct packet *packet)
{
	memset(packet, 0, offsetof(struct packet, data));
	if (wqe->destination) {
		address_datagram(qp, wqe->destination, packet);
	} else {
		packet->route = port_route(&qp->attr.dest);
		packet->destination_qp = qp->attr.dest_qp_num;
	}
	packet->source_qp = object_number(&qp->object);
	packet->psn = qp->attr.sq_psn;
	packet->transport = qp->type;
	packet->opcode = wqe->opcode;
	packet->is_solicited = wqe->control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	packet->immediate = wqe->control.imm;
	packet->total = (uint32_t)wqe->length;
	packet->offset = qp->sending.offset;
	packet->length = MIN(packet->total - packet->offset, PACKET_BYTES);
	if (wqe->remote) {
		packet->rkey = be32toh(wqe->remote->rkey);
		packet->address = be64toh(wqe->remote->raddr);
	}
	if (wqe->atomic) {
		packet->swap_or_add = be64toh(wqe->atomic->swap_add);
		packet->compare = be64toh(wqe->atomic->compare);
	}
}

static bool has_legal_length(const struct qp *qp, const struct wqe *wqe)
{
	if (wqe->atomic)
		return wqe->length == sizeof(uint64_t);
	return wqe->length <= (qp->type == IBV_QPT_UD ? 128U << port_mtu() : MAX_MESSAGE);
}

/* These return 0 or an MLX5_CQE_SYNDROME. */
static uint8_t transmit(const struct qp *qp, const struct wqe *wqe, struct packet *packet)
{
	uint8_t syndrome = sges_check(&wqe->sges);

	if (syndrome)
		return syndrome;
	if (!has_legal_length(qp, wqe))
		return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

	write_headers(qp, wqe, packet);
	if (wqe->inline_data)
		memcpy(packet->data, wqe->inline_data, packet->length);
	else if (!opcode_fetches(wqe->opcode))
		syndrome = sges_gather(&wqe->sges, packet->offset, packet);
	if (!syndrome)
		fabric_send(packet);
	return syndrome;
}

/* The times that min_rnr_timer stands for go 10, 20, 30, 40, 60, 80, 120 µs and so on. 0 is 32. */
static uint64_t rnr_delay(uint8_t code)
{
	const unsigned int step = code ?: 32;

	return 10 * NSEC_PER_USEC * (step == 1 ? 1 : (2U + step % 2) << (step / 2 - 1));
}

static uint8_t retry(struct qp *qp, const struct packet *packet)
{
	struct sending *sending = &qp->sending;

	switch (packet->answer) {
	case ANSWER_NONE:
		/* The count runs out when the packet would be sent again. */
		sending->retries++;
		sending->resume = qp->attr.timeout
					  ? clock_now() + (UINT64_C(4096) << qp->attr.timeout)
					  : UINT64_MAX;
		return 0;
	case ANSWER_NOT_READY:
		if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
		    sending->rnr_retries++ == qp->attr.rnr_retry)
			return MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR;
		sending->resume = clock_now() + rnr_delay(packet->rnr_timer);
		return 0;
	case ANSWER_INVALID_REQUEST:
		return MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR;
	case ANSWER_ACCESS_ERROR:
		return MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR;
	default:
		return MLX5_CQE_SYNDROME_REMOTE_OP_ERR;
	}
}

/* On UC and UD the answer only paces the sender, which takes any packet to have arrived. */
static void take_answer(struct qp *qp, const struct wqe *wqe)
{
	struct packet *packet = qp->sending.packet;
	const bool arrived = qp->type != IBV_QPT_RC || packet->answer == ANSWER_ACK;
	const bool is_done = arrived && packet_is_last(packet);
	uint8_t syndrome = 0;

	if (arrived) {
		if (opcode_fetches(wqe->opcode))
			syndrome = sges_scatter(&wqe->sges, packet->offset, packet);
		qp->attr.sq_psn = (packet->psn + packet_psns(packet, qp->attr.path_mtu)) & PSN_MASK;
		qp->sending = (struct sending){ .offset = packet->offset + packet->length };
	} else {
		syndrome = retry(qp, packet);
		qp->sending.packet = NULL;
	}
	fabric_release(packet);
	if (syndrome || is_done)
		complete(qp, wqe, syndrome);
}

static bool start_packet(struct qp *qp, const struct wqe *wqe)
{
	uint8_t syndrome;

	if (qp->sending.retries > qp->attr.retry_cnt) {
		complete(qp, wqe, MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR);
		return true;
	}
	qp->sending.packet = fabric_take();
	if (!qp->sending.packet) {
		engine_come_back_soon();
		return false;
	}
	syndrome = transmit(qp, wqe, qp->sending.packet);
	if (syndrome)
		complete(qp, wqe, syndrome);
	return true;
}

static bool must_wait(const struct sending *sending)
{
	if (sending->resume && clock_now() < sending->resume) {
		engine_come_back_at(sending->resume);
		return true;
	}
	if (sending->packet && !fabric_is_answered(sending->packet)) {
		/* A responder that dies wakes nobody. */
		engine_come_back_soon();
		return true;
	}
	return false;
}

bool requester_step(struct qp *qp)
{
	const bool flushes = qp->state == IBV_QPS_SQE || qp->state == IBV_QPS_ERR;
	struct wqe wqe;

	if ((qp->state != IBV_QPS_RTS && !flushes) || queue_waiting(&qp->send) == 0 ||
	    (!flushes && must_wait(&qp->sending)))
		return false;

	if (!wqe_read(qp, &wqe))
		complete(qp, &wqe, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
	else if (flushes)
		complete(qp, &wqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	else if (wqe.opcode == MLX5_OPCODE_UMR)
		complete(qp, &wqe,
			 window_modify(&wqe.sges.access, &wqe.control)
				 ? 0
				 : MLX5_CQE_SYNDROME_MW_BIND_ERR);
	else if (qp->sending.packet)
		take_answer(qp, &wqe);
	else
		return start_packet(qp, &wqe);
	return true;
}
