/* SPDX-License-Identifier: MIT */
/* Receive queues: a QP's own, and shared ones. */
#pragma once

#include "daemon/device/soft/queue.h"

/* A receive that has been taken from its queue. */
struct soft_receive {
	uint64_t wr_id;
	uint32_t n_sges;
	struct ibv_sge sges[SOFT_MAX_SGE];
};

struct soft_rq {
	struct soft_queue queue;
	uint32_t max_sges;
	struct soft_pd *pd;
	/* While it is not 0, `ran_low` is raised when fewer are left. */
	uint32_t limit;
	struct soft_event *ran_low;
};

struct soft_srq {
	struct ibv_srq ibv;
	struct soft_rq rq;
	struct soft_guard *guard;
	struct soft_event ran_low;
	unsigned int users;
};

static inline struct soft_srq *soft_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct soft_srq, ibv);
}

/* As soft_memory_alloc(). */
int soft_rq_alloc(struct soft_rq *rq, struct soft_pd *pd, uint32_t depth, uint32_t max_sges,
		  enum soft_resource resource);

/* As ibv_post_recv(). */
int soft_rq_post(struct soft_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Takes the oldest, if there is one. */
bool soft_rq_take(struct soft_rq *rq, struct soft_receive *out);

struct ibv_srq *soft_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init);
int soft_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
int soft_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr);
int soft_destroy_srq(struct ibv_srq *ibv);
int soft_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
