/* SPDX-License-Identifier: MIT */
#include "daemon/device/provider/transition.h"

#include <string.h>

#include "proto/transport.h"

#define PORT (IBV_QP_PKEY_INDEX | IBV_QP_PORT)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)
#define PATHS (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE)
#define RESPONDER (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)

/* Attributes, by the QPs that have them. */
struct attributes {
	unsigned int all, connected, reliable, datagram;
};

/* What may change on the way to RTS. */
#define LIVE                                                                       \
	{                                                                          \
		.all = IBV_QP_CUR_STATE, .connected = IBV_QP_ACCESS_FLAGS | PATHS, \
		.reliable = IBV_QP_MIN_RNR_TIMER, .datagram = IBV_QP_QKEY          \
	}

static const struct edge {
	enum ibv_qp_state from, to;
	struct attributes required, optional;
} edges[] = {
	{ IBV_QPS_RESET, IBV_QPS_INIT,
	  .required = { .all = PORT, .connected = IBV_QP_ACCESS_FLAGS, .datagram = IBV_QP_QKEY } },
	{ IBV_QPS_INIT, IBV_QPS_INIT,
	  .optional = { .all = PORT, .connected = IBV_QP_ACCESS_FLAGS, .datagram = IBV_QP_QKEY } },
	{ IBV_QPS_INIT, IBV_QPS_RTR, .required = { .connected = PEER, .reliable = RESPONDER },
	  .optional = { .all = IBV_QP_PKEY_INDEX,
			.connected = IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS,
			.datagram = IBV_QP_QKEY } },
	{ IBV_QPS_RTR, IBV_QPS_RTS, .required = { .all = IBV_QP_SQ_PSN, .reliable = REQUESTER },
	  .optional = LIVE },
	{ IBV_QPS_RTS, IBV_QPS_RTS, .optional = LIVE },
	{ IBV_QPS_RTS, IBV_QPS_SQD, .optional = { .all = IBV_QP_EN_SQD_ASYNC_NOTIFY } },
	{ IBV_QPS_SQD, IBV_QPS_RTS, .optional = LIVE },
	{ IBV_QPS_SQD, IBV_QPS_SQD,
	  .optional = { .all = IBV_QP_PKEY_INDEX,
			.connected = IBV_QP_AV | IBV_QP_ACCESS_FLAGS | PATHS,
			.reliable = IBV_QP_PORT | REQUESTER | RESPONDER,
			.datagram = IBV_QP_QKEY } },
	{ IBV_QPS_SQE, IBV_QPS_RTS,
	  .optional = { .all = IBV_QP_CUR_STATE,
			.connected = IBV_QP_ACCESS_FLAGS,
			.datagram = IBV_QP_QKEY } },
};

static unsigned int attributes_of(const struct attributes *attributes, enum ibv_qp_type type)
{
	const struct qp_type *row = qp_type_of(type);

	return attributes->all | (row->is_connected ? attributes->connected : 0) |
	       (row->is_reliable ? attributes->reliable : 0) |
	       (row->is_datagram ? attributes->datagram : 0);
}

bool transition_find(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
		     struct transition *transition)
{
	if (!qp_type_exists(type) || (unsigned int)from > IBV_QPS_ERR)
		return false;

	if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET)) {
		*transition = (struct transition){ .allowed = IBV_QP_STATE };
		return true;
	}

	for (const struct edge *edge = edges; edge < edges + ARRAY_SIZE(edges); edge++) {
		if (edge->from != from || edge->to != to)
			continue;
		transition->required = attributes_of(&edge->required, type);
		transition->allowed =
			IBV_QP_STATE | transition->required | attributes_of(&edge->optional, type);
		return true;
	}
	return false;
}

bool transition_find_iwarp(enum ibv_qp_state from, enum ibv_qp_state to,
			   struct transition *transition)
{
	const bool leaves_reset = from == IBV_QPS_RESET && to != IBV_QPS_RESET;

	*transition = (struct transition){
		.required = leaves_reset ? IBV_QP_PORT : 0,
		.allowed = IBV_QP_STATE | IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | PORT,
	};
	return (unsigned int)to <= IBV_QPS_ERR && (!leaves_reset || to == IBV_QPS_INIT);
}

#define FIELD(bit, member)                                           \
	{                                                            \
		bit, offsetof(struct ibv_qp_attr, member),           \
			sizeof(((struct ibv_qp_attr *)NULL)->member) \
	}

static const struct field {
	unsigned int bit;
	size_t offset, size;
} fields[] = {
	FIELD(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify),
	FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
	FIELD(IBV_QP_PKEY_INDEX, pkey_index),
	FIELD(IBV_QP_PORT, port_num),
	FIELD(IBV_QP_QKEY, qkey),
	FIELD(IBV_QP_AV, ah_attr),
	FIELD(IBV_QP_PATH_MTU, path_mtu),
	FIELD(IBV_QP_TIMEOUT, timeout),
	FIELD(IBV_QP_RETRY_CNT, retry_cnt),
	FIELD(IBV_QP_RNR_RETRY, rnr_retry),
	FIELD(IBV_QP_RQ_PSN, rq_psn),
	FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
	FIELD(IBV_QP_ALT_PATH, alt_ah_attr),
	FIELD(IBV_QP_ALT_PATH, alt_pkey_index),
	FIELD(IBV_QP_ALT_PATH, alt_port_num),
	FIELD(IBV_QP_ALT_PATH, alt_timeout),
	FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
	FIELD(IBV_QP_SQ_PSN, sq_psn),
	FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
	FIELD(IBV_QP_PATH_MIG_STATE, path_mig_state),
	FIELD(IBV_QP_DEST_QPN, dest_qp_num),
};

void transition_merge(struct ibv_qp_attr *to, const struct ibv_qp_attr *from, unsigned int mask)
{
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
		if (mask & field->bit)
			memcpy((char *)to + field->offset, (const char *)from + field->offset,
			       field->size);
	to->rq_psn &= MAX_24_BITS;
	to->sq_psn &= MAX_24_BITS;
}
