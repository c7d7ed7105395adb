/* SPDX-License-Identifier: MIT */
#include "proto/names.h"

#include <infiniband/verbs.h>

#include "base/macro.h"

#define LOOK_UP(names, value, otherwise) \
	((uint32_t)(value) < ARRAY_SIZE(names) && (names)[value] ? (names)[value] : (otherwise))

const char *kind_name(Vb__Kind kind)
{
	static const char *const names[] = {
		[VB__KIND__KIND_CONTEXT] = "context",
		[VB__KIND__KIND_TD] = "thread domain",
		[VB__KIND__KIND_PD] = "PD",
		[VB__KIND__KIND_BUFFER] = "buffer",
		[VB__KIND__KIND_MR] = "MR",
		[VB__KIND__KIND_CHANNEL] = "completion channel",
		[VB__KIND__KIND_CQ] = "CQ",
		[VB__KIND__KIND_SRQ] = "SRQ",
		[VB__KIND__KIND_QP] = "QP",
		[VB__KIND__KIND_AH] = "address handle",
	};

	return LOOK_UP(names, kind, "object of an unknown kind");
}

const char *qp_type_name(uint32_t type)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_UD] = "UD",
	};

	return LOOK_UP(names, type, "unknown");
}

const char *qp_state_name(uint32_t state)
{
	static const char *const names[] = {
		[IBV_QPS_RESET] = "RESET", [IBV_QPS_INIT] = "INIT", [IBV_QPS_RTR] = "RTR",
		[IBV_QPS_RTS] = "RTS",	   [IBV_QPS_SQD] = "SQD",   [IBV_QPS_SQE] = "SQE",
		[IBV_QPS_ERR] = "ERR",
	};

	return LOOK_UP(names, state, "an unknown state");
}

const char *opcode_name(uint32_t opcode)
{
	static const char *const names[] = {
		[IBV_WR_RDMA_WRITE] = "IBV_WR_RDMA_WRITE",
		[IBV_WR_RDMA_WRITE_WITH_IMM] = "IBV_WR_RDMA_WRITE_WITH_IMM",
		[IBV_WR_SEND] = "IBV_WR_SEND",
		[IBV_WR_SEND_WITH_IMM] = "IBV_WR_SEND_WITH_IMM",
		[IBV_WR_RDMA_READ] = "IBV_WR_RDMA_READ",
		[IBV_WR_ATOMIC_CMP_AND_SWP] = "IBV_WR_ATOMIC_CMP_AND_SWP",
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = "IBV_WR_ATOMIC_FETCH_AND_ADD",
		[IBV_WR_ATOMIC_WRITE] = "IBV_WR_ATOMIC_WRITE",
	};

	return LOOK_UP(names, opcode, "an opcode that verbsd lacks");
}
