/* SPDX-License-Identifier: MIT */
/* The sizes of queues for which none is asked: by a program, or by a provision's document. */
#pragma once

#include <infiniband/verbs.h>

#include "base/macro.h"

#define DEFAULT_CQ_ENTRIES 256
#define DEFAULT_DEPTH 128
#define DEFAULT_SGE 4

static inline void qp_cap_fill_in(struct ibv_qp_cap *cap, const struct ibv_device_attr *device)
{
	const uint32_t depth = MIN(DEFAULT_DEPTH, (uint32_t)device->max_qp_wr);
	const uint32_t sges = MIN(DEFAULT_SGE, (uint32_t)device->max_sge);

	cap->max_send_wr = cap->max_send_wr ? cap->max_send_wr : depth;
	cap->max_send_sge = cap->max_send_sge ? cap->max_send_sge : sges;
	cap->max_recv_wr = cap->max_recv_wr ? cap->max_recv_wr : depth;
	cap->max_recv_sge = cap->max_recv_sge ? cap->max_recv_sge : sges;
}
