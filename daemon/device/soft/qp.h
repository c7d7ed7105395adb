/* SPDX-License-Identifier: MIT */
/* The state of a queue pair, which its requester and its responder both work on. */
#pragma once

#include "daemon/device/soft/address.h"
#include "daemon/device/soft/engine.h"
#include "daemon/device/soft/mw.h"
#include "daemon/device/soft/receive.h"

#define SOFT_QP_EVENTS 5

static const enum ibv_event_type soft_qp_event_types[SOFT_QP_EVENTS] = {
	IBV_EVENT_QP_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR,	     IBV_EVENT_COMM_EST,
	IBV_EVENT_SQ_DRAINED, IBV_EVENT_QP_LAST_WQE_REACHED,
};

/* A work request in a send queue. */
struct soft_send {
	uint64_t wr_id;
	struct soft_request request;
	/* 0 if there was no fault to delay it. */
	uint64_t posted_at;
	/* Of a multicast: see soft_roster_ticket(). */
	uint64_t ticket;
	/* An error that was plain when it was posted, and is reported in its turn. */
	enum ibv_wc_status status;
	bool signaled, fenced, is_inline, reachable;
	uint8_t opcode;
	uint32_t n_sges;
	/* Or the inline data, or a struct soft_bind. */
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
	/* Ends a pause. While there is none, it watches for a circuit that has gone silent. */
	struct soft_timer timer;
	/* The circuit last used, with its progress when the timer started. */
	struct soft_circuit *circuit;
	uint64_t circuit_progress;
	struct list in_users, in_waiters;
	/* Among the QPs that wait out an injected delay. */
	struct list in_delayed;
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
	/* The first two are from its row of proto/transport.h, one load nearer. */
	bool is_reliable, is_datagram, signal_all;
	/* The options of ECE that have been turned off. */
	uint32_t declined_ece;
	struct soft_requester requester;
	struct soft_responder responder;
	struct soft_rq own_rq;
	struct soft_event events[SOFT_QP_EVENTS];
	/* The memory windows of type 2 that it has bound. */
	struct list windows;
	/* How many multicast groups it is attached to. */
	uint32_t n_groups;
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

	return (psn + 1 + (qp->is_datagram ? 0 : more)) & MAX_24_BITS;
}

static inline struct soft_event *soft_qp_event(struct soft_qp *qp, enum ibv_event_type type)
{
	size_t i = 0;

	while (i < SOFT_QP_EVENTS - 1 && soft_qp_event_types[i] != type)
		i++;
	assert(soft_qp_event_types[i] == type);
	return &qp->events[i];
}
