/* SPDX-License-Identifier: MIT */
#include "tests/connectx/wqe.h"

#include <string.h>

/* The unit in which a WQE gives its size. */
#define SEGMENT_BYTES 16

static bool transport_has(enum ibv_qp_type type, uint8_t opcode)
{
	switch (opcode) {
	case MLX5_OPCODE_SEND:
	case MLX5_OPCODE_SEND_IMM:
		return true;
	case MLX5_OPCODE_SEND_INVAL:
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
	case MLX5_OPCODE_UMR:
		return type != IBV_QPT_UD;
	default:
		return type == IBV_QPT_RC && opcode_fetches(opcode);
	}
}

static uint32_t paging_for(uint8_t opcode)
{
	if (opcode_is_atomic(opcode))
		return IBV_ODP_SUPPORT_ATOMIC;
	if (opcode_is_send(opcode))
		return IBV_ODP_SUPPORT_SEND;
	return opcode == MLX5_OPCODE_RDMA_READ ? IBV_ODP_SUPPORT_READ : IBV_ODP_SUPPORT_WRITE;
}

/* Returns what is wrong with it, or NULL. */
static const char *decode(const struct qp *qp, struct wqe *wqe, size_t size)
{
	const uint8_t *next = wqe->bytes + sizeof(wqe->control), *end = wqe->bytes + size;
	const struct mlx5_wqe_inl_data_seg *first;

	if (qp->type == IBV_QPT_UD) {
		wqe->destination = (const void *)next;
		next += sizeof(*wqe->destination);
	} else if (!opcode_is_send(wqe->opcode)) {
		wqe->remote = (const void *)next;
		next += sizeof(*wqe->remote);
	}
	if (opcode_is_atomic(wqe->opcode)) {
		wqe->atomic = (const void *)next;
		next += sizeof(*wqe->atomic);
	}
	if (next > end)
		return "is too short";

	first = (const void *)next;
	if (next < end && be32toh(first->byte_count) & MLX5_INLINE_SEG) {
		wqe->inline_data = (const uint8_t *)(first + 1);
		wqe->length = be32toh(first->byte_count) & ~MLX5_INLINE_SEG;
		if (opcode_fetches(wqe->opcode))
			return "would fetch into inline data";
		return wqe->length > (size_t)(end - wqe->inline_data) ? "ends within its data"
								      : NULL;
	}
	wqe->sges.list = (const void *)next;
	wqe->sges.count = (size_t)(end - next) / sizeof(*wqe->sges.list);
	wqe->length = sges_length(&wqe->sges);
	return NULL;
}

bool wqe_read(const struct qp *qp, struct wqe *wqe)
{
	const struct queue *queue = &qp->send;
	const struct mlx5_wqe_ctrl_seg *control = queue_at(queue, queue->taken);
	const size_t size = (size_t)(be32toh(control->qpn_ds) & 0x3f) * SEGMENT_BYTES;
	const uint8_t opcode = be32toh(control->opmod_idx_opcode) & 0xff;
	const char *fault = NULL;

	*wqe = (struct wqe){ .opcode = opcode,
			     .strides = (uint16_t)((MAX(size, 1) - 1) / queue->stride + 1) };
	for (size_t i = 0; i < wqe->strides; i++)
		memcpy(wqe->bytes + i * queue->stride, queue_at(queue, queue->taken + i),
		       queue->stride);
	wqe->sges.access = qp_access(qp, opcode_fetches(opcode) ? IBV_ACCESS_LOCAL_WRITE : 0,
				     paging_for(opcode));
	wqe->sges.access.is_excused = queue->excused > 0;

	if (queue_waiting(queue) > queue->size ||
	    (uint16_t)(be32toh(control->opmod_idx_opcode) >> 8) != queue->taken)
		fault = "has been overrun";
	else if (be32toh(control->qpn_ds) >> 8 != object_number(&qp->object))
		fault = "has the number of another QP";
	else if (!transport_has(qp->type, opcode))
		fault = "has an opcode that the transport lacks";
	else if (opcode != MLX5_OPCODE_UMR)
		fault = decode(qp, wqe, size);

	if (fault)
		complain("send WQE %u of QP %#x %s", queue->taken, object_number(&qp->object),
			 fault);
	return !fault;
}
