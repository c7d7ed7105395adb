/* SPDX-License-Identifier: MIT */
/*
 * For the rows against bare rings: the linker puts these two verbs in place of the soft device's,
 * which then completes each send at once and moves nothing. The rest of the worker is the real one.
 *
 * A CQ's server both posts and polls, so nothing is locked. Only sends may use the CQ.
 */
#include "daemon/device/soft/cq.h"
#include "daemon/device/soft/qp.h"

int instant_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr) __asm__("__wrap_soft_post_send");
int instant_poll_cq(struct ibv_cq *ibv, int count,
		    struct ibv_wc *wc) __asm__("__wrap_soft_poll_cq");

struct entry {
	uint64_t wr_id;
	uint32_t qp_num;
};

static_assert(sizeof(struct entry) <= sizeof(struct ibv_wc), "the entries fit a soft CQ's memory");

static struct entry *entry_at(const struct soft_cq *cq, uint32_t position)
{
	return (struct entry *)cq->memory.start + (position & cq->mask);
}

int instant_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct soft_cq *cq = soft_cq(qp->send_cq);
	const uint32_t head = atomic_load_explicit(&cq->head, memory_order_relaxed);
	uint32_t tail = atomic_load_explicit(&cq->tail, memory_order_relaxed);

	for (; wr && tail - head <= cq->mask; wr = wr->next)
		if ((wr->send_flags & IBV_SEND_SIGNALED) || soft_qp(qp)->signal_all)
			*entry_at(cq, tail++) = (struct entry){ wr->wr_id, qp->qp_num };
	atomic_store_explicit(&cq->tail, tail, memory_order_relaxed);
	*bad_wr = wr;
	return wr ? ENOMEM : 0;
}

int instant_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct soft_cq *cq = soft_cq(ibv);
	const uint32_t tail = atomic_load_explicit(&cq->tail, memory_order_relaxed);
	uint32_t head = atomic_load_explicit(&cq->head, memory_order_relaxed);
	int polled = 0;

	for (; polled < count && head != tail; head++)
		wc[polled++] = (struct ibv_wc){ .wr_id = entry_at(cq, head)->wr_id,
						.opcode = IBV_WC_RDMA_WRITE,
						.qp_num = entry_at(cq, head)->qp_num };
	atomic_store_explicit(&cq->head, head, memory_order_relaxed);
	return polled;
}
