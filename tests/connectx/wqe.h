/* SPDX-License-Identifier: MIT */
/* Decodes the WQEs of a send queue. */
#pragma once

#include "tests/connectx/port.h"
#include "tests/connectx/qp.h"
#include "tests/connectx/scatter.h"

struct wqe {
	/* A copy, in which it does not wrap around the end of the queue. */
	union {
		struct mlx5_wqe_ctrl_seg control;
		_Alignas(uint64_t) uint8_t bytes[MAX_SEND_WQE];
	};
	uint8_t opcode;
	uint16_t strides;
	uint64_t length;

	/* Each points into the copy, or is NULL if the WQE has no such segment. */
	const struct mlx5_wqe_av *destination;
	const struct mlx5_wqe_raddr_seg *remote;
	const struct mlx5_wqe_atomic_seg *atomic;
	const uint8_t *inline_data;
	struct sges sges;
};

/* Reads the first in the queue. If that is malformed, it complains and returns false. */
bool wqe_read(const struct qp *qp, struct wqe *wqe);

static inline bool opcode_is_atomic(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA;
}

static inline bool opcode_is_send(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_SEND || opcode == MLX5_OPCODE_SEND_IMM ||
	       opcode == MLX5_OPCODE_SEND_INVAL;
}

/* Whether data comes back with the answer. */
static inline bool opcode_fetches(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_RDMA_READ || opcode_is_atomic(opcode);
}
