/* SPDX-License-Identifier: MIT */
/* Queue pairs. */
#pragma once

#include "daemon/device/soft/address.h"
#include "daemon/device/soft/engine.h"
#include "daemon/device/soft/mr.h"
#include "daemon/device/soft/receive.h"

#define SOFT_24_BITS 0xffffffU
#define SOFT_QP_EVENTS 5

/* A work request in a send queue. */
struct soft_send {
	uint64_t wr_id;
	struct soft_request request;
	/* 0 if there was no fault to delay it. */
	uint64_t posted_at;
	/* An error that was plain when it was posted, and is reported in its turn. */
	enum ibv_wc_status status;
	bool signaled, fenced, is_inline, reachable;
	uint32_t n_sges;
	/* Or the inline data. */
	struct ibv_sge sges[];
};

enum soft_pause {
	SOFT_RUNNING,
	/* The responder had no receive. */
	SOFT_PAUSED_RNR,
	/* Nobody took the request. */
	SOFT_PAUSED_TIMEOUT,
};

struct soft_requester {
	struct soft_queue queue;
	/* How many requests have gone out whole, and how much of the next one. */
	uint32_t sent, sent_bytes;
	/* How much of the oldest has been answered, and its first PSN. */
	uint32_t done_bytes, first_psn;
	/* In SQD, how many requests are still to finish. */
	uint32_t draining;
	uint32_t epoch;
	uint8_t retries, rnr_retries;
	enum soft_pause pause;
	/* Ends a pause. While there is none, it watches for a link that has gone silent. */
	struct soft_timer timer;
	/* The link last used, with its progress when the timer started. */
	struct soft_link *link;
	uint64_t link_progress;
	struct list link_user, link_waiter;
	/* Among the QPs that wait out an injected delay. */
	struct list delayed;
};

struct soft_responder {
	/* The QP's own, or its SRQ's. */
	struct soft_rq *rq;
	/* How much of the current message has come. */
	uint32_t offset;
	bool established, has_receive;
	/* What an atomic found. */
	uint64_t original;
	struct soft_receive receive;
};

struct soft_qp {
	struct ibv_qp ibv;
	/* The truth, with the next PSNs. ibv.state is only what the user last set or saw. */
	struct ibv_qp_attr attr;
	struct soft_path path;
	struct soft_block *block;
	struct soft_guard *guard;
	bool signal_all;
	struct soft_requester requester;
	struct soft_responder responder;
	struct soft_rq own_rq;
	struct soft_event events[SOFT_QP_EVENTS];
};

static inline struct soft_qp *soft_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct soft_qp, ibv);
}

/* The PSN that follows `length` bytes, which take one for each packet that hardware would send. */
static inline uint32_t soft_psn_after(const struct soft_qp *qp, uint32_t psn, uint32_t length)
{
	/* IBV_MTU_256 is 1. */
	const uint32_t more = length ? (length - 1) >> (7 + qp->attr.path_mtu) : 0;

	return (psn + 1 + (qp->ibv.qp_type == IBV_QPT_UD ? 0 : more)) & SOFT_24_BITS;
}

struct soft_event *soft_qp_event(struct soft_qp *qp, enum ibv_event_type type);

/* These two take the QP to ERR and to RESET. */
void soft_qp_fail(struct soft_qp *qp);
void soft_qp_reset(struct soft_qp *qp);

struct ibv_qp *soft_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init);
int soft_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask);
int soft_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init);
int soft_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags);
int soft_destroy_qp(struct ibv_qp *ibv);
int soft_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int soft_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
