/* SPDX-License-Identifier: MIT */
#include "tests/connectx/states.h"

#include <errno.h>

#include "tests/connectx/host.h"

#define PATH (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define FIRST (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS)
#define LIVE                                                                           \
	(IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | \
	 IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)

/* Each has the attributes of all types of QP. */
static const struct step {
	enum ibv_qp_state from, to;
	uint32_t required, optional;
} steps[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT, FIRST, 0 },
	{ IBV_QPS_INIT, IBV_QPS_INIT, 0, FIRST },
	{ IBV_QPS_INIT, IBV_QPS_RTR, PATH | RESPONDER, (FIRST & ~IBV_QP_PORT) | IBV_QP_ALT_PATH },
	{ IBV_QPS_RTR, IBV_QPS_RTS, IBV_QP_SQ_PSN | REQUESTER, LIVE },
	{ IBV_QPS_RTS, IBV_QPS_RTS, 0, LIVE },
	{ IBV_QPS_SQE, IBV_QPS_RTS, 0, IBV_QP_CUR_STATE | IBV_QP_QKEY | IBV_QP_ACCESS_FLAGS },
};

static uint32_t attributes_of(enum ibv_qp_type type)
{
	if (type == IBV_QPT_UD)
		return IBV_QP_CUR_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY |
		       IBV_QP_SQ_PSN;
	return ~(uint32_t)(IBV_QP_QKEY | (type == IBV_QPT_UC ? RESPONDER | REQUESTER : 0));
}

static bool is_legal(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
		     uint32_t mask)
{
	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
		return mask == 0;
	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++)
		if (step->from == from && step->to == to)
			return (mask & ~(step->optional & attributes_of(type))) ==
			       (step->required & attributes_of(type));
	return false;
}

int states_check(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to, uint32_t mask)
{
	/* Verbs allows it, but the driver has no command for it. */
	if (from == IBV_QPS_RTS && to == IBV_QPS_SQD)
		return -EINVAL;
	if (is_legal(type, from, to, mask & ~(uint32_t)IBV_QP_STATE))
		return 0;
	complain("a QP of type %d cannot go from state %d to %d with the attributes %#x", type,
		 from, to, mask);
	return -EINVAL;
}
