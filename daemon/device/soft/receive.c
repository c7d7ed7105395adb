/* SPDX-License-Identifier: MIT */
/* Receive queues: a QP's own, and shared ones. */
#include "daemon/device/soft/receive.h"

#include <string.h>

#include "daemon/device/soft/command.h"
#include "daemon/device/soft/engine.h"

/* A receive as it lies in a queue. */
struct entry {
	uint64_t wr_id;
	uint32_t n_sges;
	struct ibv_sge sges[];
};

int soft_rq_alloc(struct soft_rq *rq, struct soft_pd *pd, uint32_t depth, uint32_t max_sges,
		  enum soft_resource resource)
{
	rq->pd = pd;
	rq->max_sges = max_sges;
	return soft_queue_alloc(&rq->queue, pd, depth,
				sizeof(struct entry) + max_sges * sizeof(struct ibv_sge), resource);
}

static int push(struct soft_rq *rq, const struct ibv_recv_wr *wr)
{
	struct entry *entry;

	if ((uint32_t)wr->num_sge > rq->max_sges)
		return EINVAL;
	if (rq->queue.count == rq->queue.depth)
		return ENOMEM;

	entry = soft_queue_at(&rq->queue, rq->queue.count++);
	entry->wr_id = wr->wr_id;
	entry->n_sges = (uint32_t)wr->num_sge;
	for (uint32_t i = 0; i < entry->n_sges; i++)
		entry->sges[i] = wr->sg_list[i];
	return 0;
}

int soft_rq_post(struct soft_rq *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		const int error = push(rq, wr);

		if (error) {
			*bad_wr = wr;
			return error;
		}
	}
	return 0;
}

bool soft_rq_take(struct soft_rq *rq, struct soft_receive *out)
{
	const struct entry *entry;

	if (rq->queue.count == 0)
		return false;

	entry = soft_queue_at(&rq->queue, 0);
	out->wr_id = entry->wr_id;
	out->n_sges = entry->n_sges;
	for (uint32_t i = 0; i < entry->n_sges; i++)
		out->sges[i] = entry->sges[i];
	soft_queue_pop(&rq->queue);

	if (rq->queue.count < rq->limit) {
		rq->limit = 0;
		soft_event_raise(rq->ran_low);
	}
	return true;
}

struct ibv_srq *soft_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	SOFT_COMMAND(pd->context);
	_cleanup_(freep) struct soft_srq *srq = NULL;
	struct ibv_srq_attr *attr = &init->attr;

	if (attr->max_wr < 1 || attr->max_wr > SOFT_MAX_WR || attr->max_sge > SOFT_MAX_SGE)
		return soft_refuse(EINVAL);
	attr->max_sge = MAX(attr->max_sge, 1);
	srq = calloc(1, sizeof(*srq));
	if (!srq || soft_rq_alloc(&srq->rq, soft_pd(pd), attr->max_wr, attr->max_sge,
				  SOFT_RESOURCE_SRQ) < 0)
		return soft_refuse(ENOMEM);

	srq->ibv.context = pd->context;
	srq->ibv.srq_context = init->srq_context;
	srq->ibv.pd = pd;
	srq->guard = soft_pd_guard(soft_pd(pd));
	srq->rq.ran_low = &srq->ran_low;
	soft_event_init(&srq->ran_low, &soft_context(pd->context)->events,
			(struct ibv_async_event){ .element.srq = &srq->ibv,
						  .event_type = IBV_EVENT_SRQ_LIMIT_REACHED });

	SOFT_LOCKED;
	soft_pd(pd)->users++;
	return &TAKE_PTR(srq)->ibv;
}

/* If `*fresh` has a depth, it becomes the queue, and the old one is left there. */
static int change_srq(struct soft_rq *rq, struct soft_queue *fresh, const struct ibv_srq_attr *attr,
		      int mask)
{
	SOFT_LOCKED;
	const struct soft_queue old = rq->queue;
	const uint32_t limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : rq->limit;
	const uint32_t depth = fresh->depth ?: old.depth;

	if (limit > depth || old.count > depth)
		return EINVAL;
	rq->limit = limit;
	if (fresh->depth == 0)
		return 0;

	for (; fresh->count < old.count; fresh->count++)
		memcpy(soft_queue_at(fresh, fresh->count), soft_queue_at(&old, fresh->count),
		       old.stride);
	rq->queue = *fresh;
	*fresh = old;
	return 0;
}

int soft_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	SOFT_COMMAND(srq->context);
	struct soft_rq *rq = &soft_srq(srq)->rq;
	struct soft_queue fresh = {};
	int error;

	if (mask & ~(IBV_SRQ_LIMIT | IBV_SRQ_MAX_WR))
		return EINVAL;
	if (mask & IBV_SRQ_MAX_WR) {
		if (soft_context(srq->context)->is_bare || attr->max_wr < 1 ||
		    attr->max_wr > SOFT_MAX_WR)
			return EINVAL;
		if (soft_queue_alloc(&fresh, rq->pd, attr->max_wr, rq->queue.stride,
				     SOFT_RESOURCE_SRQ) < 0)
			return ENOMEM;
	}
	error = change_srq(rq, &fresh, attr, mask);
	soft_memory_free(&fresh.memory);
	return error;
}

int soft_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	SOFT_COMMAND(srq->context);
	const struct soft_rq *rq = &soft_srq(srq)->rq;
	SOFT_LOCKED;

	attr->max_wr = rq->queue.depth;
	attr->max_sge = rq->max_sges;
	attr->srq_limit = rq->limit;
	return 0;
}

static int withdraw_srq(struct soft_srq *srq)
{
	SOFT_LOCKED;

	if (srq->users > 0)
		return EBUSY;
	soft_event_cancel(&srq->ran_low);
	srq->rq.pd->users--;
	return 0;
}

int soft_destroy_srq(struct ibv_srq *ibv)
{
	SOFT_COMMAND(ibv->context);
	struct soft_srq *srq = soft_srq(ibv);
	const int error = withdraw_srq(srq);

	if (error)
		return error;
	soft_memory_free(&srq->rq.queue.memory);
	free(srq);
	return 0;
}

int soft_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	SOFT_GUARDED(soft_srq(srq)->guard);
	SOFT_LOCKED;

	return soft_rq_post(&soft_srq(srq)->rq, wr, bad_wr);
}
