/* SPDX-License-Identifier: MIT */
/* Completion queues and channels. */
#pragma once

#include "daemon/device/soft/domain.h"

enum soft_arming {
	SOFT_UNARMED,
	SOFT_ARMED_SOLICITED,
	SOFT_ARMED,
};

/* A CQ without timestamps has only the `wc` of each. */
struct soft_completion {
	struct ibv_wc wc;
	uint64_t raw_time, wallclock_ns;
};

struct soft_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct soft_memory memory;
	uint32_t mask, stride;
	/*
	 * The engine's lock guards the tail. `polling`, which comes after it, guards the head of a
	 * CQ that is not single-threaded.
	 */
	_Atomic uint32_t head, tail;
	pthread_mutex_t polling;
	enum soft_arming arming;
	bool broken;
	/* Purged completions, each of which fails a poll: the habit STRAY_COMPLETIONS. */
	_Atomic uint32_t strays;
	/* NULL unless the CQ is single-threaded: its thread domain's guard, or else its own. */
	struct soft_guard *guard, own_guard;
	struct soft_pd *parent;
	struct soft_event completed, overran;
	/* The one that ibv_start_poll() or ibv_next_poll() has taken. Only one thread may use
	 * those. */
	struct soft_completion current;
	unsigned int users;
};

static inline struct soft_cq *soft_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct soft_cq, ibv);
}

void soft_cq_push(struct soft_cq *cq, const struct ibv_wc *wc, bool solicited);

/* Removes one QP's completions. */
void soft_cq_purge(struct soft_cq *cq, uint32_t qp_num);

struct ibv_comp_channel *soft_create_comp_channel(struct ibv_context *context);
int soft_destroy_comp_channel(struct ibv_comp_channel *ibv);
int soft_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context);
void soft_ack_cq_events(struct ibv_cq *cq, unsigned int count);
struct ibv_cq *soft_create_cq(struct ibv_context *context, int entries, void *cq_context,
			      struct ibv_comp_channel *channel, int comp_vector);
/* Only a CQ with timestamps has ibv_start_poll(). */
struct ibv_cq_ex *soft_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int soft_resize_cq(struct ibv_cq *ibv, int entries);
int soft_destroy_cq(struct ibv_cq *ibv);
int soft_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc);
int soft_req_notify_cq(struct ibv_cq *ibv, int solicited_only);
