/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/retire.h"

#include "base/ration.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/decoy.h"
#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/timestamp.h"
#include "daemon/worker/datapath/window.h"

static bool cq_has_room(struct cq *cq)
{
	const struct completion_ring *ring = cq->ring.data;

	if (likely(cq->produced - cq->consumed < cq->entries))
		return true;

	/* Pairs with the release in the client's cq_publish(). A lie here costs only the liar. */
	cq->consumed = atomic_load_explicit(&ring->consumed, memory_order_acquire);
	return cq->produced - cq->consumed < cq->entries;
}

/* Where the next completion goes, or NULL if it is lost. */
static struct completion *cq_claim(struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;

	if (likely(!cq->overrun && cq_has_room(cq)))
		return &ring->slots[cq->produced & cq->mask].completion;
	cq_overrun(cq);
	return NULL;
}

static void cq_publish(struct cq *cq, enum submission_kind kind, enum ibv_wc_status status)
{
	struct completion_ring *ring = cq->ring.data;
	const uint32_t position = cq->produced++;
	/* Any receive may have been solicited, unless the device will say so: see solicited.h. */
	const bool is_quiet =
		status == IBV_WC_SUCCESS && (kind == SUBMIT_SEND || cq->arming == ARMING_SOLICITED);
	const uint32_t fires = is_quiet ? ARMED_ANY : ARMED_ANY | ARMED_SOLICITED;

	/* Before the slot, so that a client that polls it and arms again is armed anew. */
	if (cq->channel && (atomic_load_explicit(&ring->armed, memory_order_relaxed) & fires)) {
		atomic_store_explicit(&ring->armed, 0, memory_order_relaxed);
		cq->events_due++;
	}
	cq->news |= fires;
	if (unlikely(cq->timestamps))
		ring->slots[position & cq->mask].times = cq->times;

	/* Pairs with the acquire in the client's cq_peek(): the slot is whole when seen. */
	atomic_store_explicit(&ring->slots[position & cq->mask].sequence, position + 1,
			      memory_order_release);
	claim_line(&ring->slots[(position + 1 + RING_CLAIM_AHEAD) & cq->mask]);
}

static void tell_operator(const struct completion *completion)
{
	static struct ration ration;
	char reason[EXPLANATION_BYTES];

	if (!ration_take(&ration))
		return;
	completion_explain(completion, NULL, reason);
	link_report_failure(VB__ORIGIN__ORIGIN_COMPLETION, EIO, reason);
}

void cq_deliver_quietly(struct cq *cq, const struct completion *completion)
{
	struct completion *slot = cq_claim(cq);

	if (!slot)
		return;
	*slot = *completion;
	cq_publish(cq, completion->kind, completion->status);
}

_noinline_ void cq_deliver(struct cq *cq, const struct completion *completion)
{
	if (status_is_news(completion->status))
		tell_operator(completion);
	cq_deliver_quietly(cq, completion);
}

/* The QP of one of a poller's queues, once for each QP, or else NULL. */
static struct qp *qp_of(const struct queue *queue)
{
	return queue->kind == SUBMIT_SEND ? (struct qp *)queue->owner : NULL;
}

_noinline_ void cq_overrun(struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;
	const struct queue *queue;

	if (cq->overrun)
		return;
	cq->overrun = true;

	if (cq->poller) {
		list_for_each(queue, &cq->poller->queues, in_poller) {
			struct qp *qp = qp_of(queue);

			if (qp && qp->state != IBV_QPS_RESET &&
			    (qp->send_cq == cq || qp->recv_cq == cq))
				qp_fail(qp);
		}
	}

	/* Pairs with the acquire in vb_poll_cq(): it sees all that fitted. */
	atomic_store_explicit(&ring->overrun, 1, memory_order_release);
	context_post_event(cq->object.context, IBV_EVENT_CQ_ERR, cq->object.handle, 0);
	cq->news = ARMED_ANY | ARMED_SOLICITED;
	cq_notify(cq);
}

static void describe(const struct queue *queue, uint32_t tag, const struct ibv_wc *wc,
		     struct completion *completion)
{
	*completion = (struct completion){
		.queue = queue->owner->handle,
		.tag = tag,
		.kind = (uint8_t)queue->kind,
		.status = (uint8_t)wc->status,
		.vendor_err = wc->vendor_err,
		.qp_num = wc->qp_num,
	};

	/* The rest is not valid, and may be left over from an earlier completion. */
	if (unlikely(wc->status != IBV_WC_SUCCESS))
		return;
	completion->opcode = (uint8_t)wc->opcode;
	completion->byte_len = wc->byte_len;
	completion->wc_flags = wc->wc_flags;
	if (queue->kind == SUBMIT_SEND)
		return;

	completion->imm_data = wc->imm_data;
	completion->src_qp = wc->src_qp;
	completion->pkey_index = wc->pkey_index;
	completion->slid = wc->slid;
	completion->sl = wc->sl;
	completion->dlid_path_bits = wc->dlid_path_bits;
}

static _cold_ _noinline_ void deliver_failed_send(struct cq *cq, const struct queue *queue,
						  uint32_t number, const struct ibv_wc *wc)
{
	struct completion completion;

	describe(queue, number, wc, &completion);
	cq_deliver(cq, &completion);
}

/* Straight into the ring: a copy would wait for the stores to the slots before. */
static void deliver(struct cq *cq, const struct queue *queue, uint32_t tag, const struct ibv_wc *wc)
{
	struct completion *slot = cq_claim(cq);

	if (unlikely(!slot))
		return;
	describe(queue, tag, wc, slot);
	cq_publish(cq, queue->kind, wc->status);
}

/* A completion also retires the sends before it, which were unsignalled. */
static void retire_send(struct cq *cq, struct work *work, const struct ibv_wc *wc)
{
	struct queue *queue = work->queue;
	struct qp *qp = container_of(queue, struct qp, send);
	const uint32_t number = work->tag;
	bool is_wanted;

	if (unlikely(qp->is_leaving))
		return;
	if (unlikely(qp->bad_send.status) && number == qp->bad_send.number) {
		bad_send_finish(qp);
		return;
	}

	for (uint32_t earlier = queue->retired; earlier != number; earlier++)
		atomic_store_explicit(&queue->work[earlier & queue->mask].busy, false,
				      memory_order_relaxed);
	atomic_store_explicit(&work->busy, false, memory_order_relaxed);
	queue->retired = number + 1;

	if (unlikely(wc->status != IBV_WC_SUCCESS)) {
		qp_notice_failed_work(qp, qp_type_of(qp->type)->is_reliable);
		qp_expect_flushes(qp);
		/* The first error is the one to report. */
		if (qp->bad_send.status && wc->status != IBV_WC_WR_FLUSH_ERR)
			qp->bad_send.status = IBV_WC_WR_FLUSH_ERR;
	}
	is_wanted = likely(list_is_empty(&qp->window_works)) ||
		    window_works_retire(qp, number, wc->status);
	if (unlikely(qp->signals_every_send))
		is_wanted = mute_retire_send(qp, work, wc->status);
	if ((likely(!queue->keeper) || queue->keeper->retire_send(qp, number, wc->status)) &&
	    is_wanted) {
		if (likely(wc->status == IBV_WC_SUCCESS))
			deliver(cq, queue, number, wc);
		else
			deliver_failed_send(cq, queue, number, wc);
	}
	if (unlikely(qp->bad_send.status))
		bad_send_advance(qp);
}

/* NULL if it has been destroyed. */
static struct qp *receiver_of(const struct cq *cq, const struct work *work, uint32_t qp_num)
{
	const struct queue *queue;

	if (work->queue->kind == SUBMIT_RECV)
		return (struct qp *)work->queue->owner;
	list_for_each(queue, &cq->poller->queues, in_poller)
		if (qp_of(queue) && qp_of(queue)->number == qp_num)
			return qp_of(queue);
	return NULL;
}

/* Brings the QP's state in line with a receive that failed, or that used a decoy. */
static _noinline_ void notice_bad_recv(const struct cq *cq, const struct work *work,
				       struct ibv_wc *wc)
{
	const bool failed = wc->status != IBV_WC_SUCCESS;
	const bool flushed = wc->status == IBV_WC_WR_FLUSH_ERR;
	/* A write with immediate data uses a receive, and none of its SGEs. */
	const bool hit_decoy =
		work->has_decoy && (failed ? !flushed : wc->opcode != IBV_WC_RECV_RDMA_WITH_IMM);
	struct qp *qp = hit_decoy || failed ? receiver_of(cq, work, wc->qp_num) : NULL;
	const bool live = qp && qp->state != IBV_QPS_RESET;

	/* The device fails an RC QP once it has told the sender. We must not be earlier. */
	if (live && qp_type_of(qp->type)->is_reliable && failed && !flushed)
		qp->state = IBV_QPS_ERR;
	else if (live && hit_decoy)
		qp_fail(qp);
	else if (qp)
		qp_notice_failed_work(qp, flushed);
	if (qp)
		qp_expect_flushes(qp);
	if (hit_decoy)
		wc->status = IBV_WC_LOC_PROT_ERR;
}

static _noinline_ void save_recv(const struct cq *cq, const struct work *work,
				 const struct ibv_wc *wc)
{
	struct completion completion;

	describe(work->queue, work->tag, wc, &completion);
	work->queue->keeper->complete_recv(work->queue, cq, &completion);
}

static _cold_ _noinline_ void retire_failed_recv(struct cq *cq, struct work *work,
						 const struct ibv_wc *wc)
{
	struct queue *queue = work->queue;
	struct completion completion;

	describe(queue, work->tag, wc, &completion);
	/* A held session gives a sound receive a decoy when its MR goes. */
	if (work->has_decoy && status_is_news(wc->status))
		completion_set_flaw(&completion,
				    work->is_flawed ? work->flaw
						    : (struct flaw){ .kind = FLAW_MR_NOT_KEPT });
	if (queue->keeper)
		queue->keeper->complete_recv(queue, cq, &completion);
	/* As in retire_recv(). */
	atomic_store_explicit(&work->busy, false, memory_order_release);
	cq_deliver(cq, &completion);
}

static void retire_recv(struct cq *cq, struct work *work, struct ibv_wc *wc)
{
	const struct queue *queue = work->queue;
	const uint32_t tag = work->tag;

	if (unlikely(work->has_decoy || wc->status != IBV_WC_SUCCESS))
		notice_bad_recv(cq, work, wc);
	if (unlikely(wc->status != IBV_WC_SUCCESS)) {
		retire_failed_recv(cq, work, wc);
		return;
	}
	cq->poller->tally.received_messages++;
	cq->poller->tally.received_bytes += wc->byte_len;

	if (unlikely(queue->keeper))
		save_recv(cq, work, wc);
	/* Pairs with the acquire in check_recv(). */
	atomic_store_explicit(&work->busy, false, memory_order_release);
	deliver(cq, queue, tag, wc);
}

static _noinline_ void notice_invalidation(const struct cq *cq, const struct work *work,
					   struct ibv_wc *wc)
{
	struct qp *qp;

	/* As in retire(). */
	if (window_note_invalidation(cq->object.context, wc) ||
	    !atomic_load_explicit(&work->busy, memory_order_acquire))
		return;
	qp = receiver_of(cq, work, wc->qp_num);
	if (qp && qp->state != IBV_QPS_RESET)
		qp_fail(qp);
}

static void retire(struct cq *cq, struct ibv_wc *wc)
{
	struct work *work = address_to_pointer(wc->wr_id);

	if (unlikely(wc->wc_flags & (IBV_WC_WITH_INV | KERNEL_WC_WITH_INV)))
		notice_invalidation(cq, work, wc);

	/* Pairs with the release in post_recv(). Work that is not busy has been forgotten. */
	if (unlikely(!atomic_load_explicit(&work->busy, memory_order_acquire)))
		return;

	if (work->queue->kind == SUBMIT_SEND)
		retire_send(cq, work, wc);
	else
		retire_recv(cq, work, wc);
}

static void retire_from(struct cq *cq, struct batch *batch, int index)
{
	if (unlikely(cq->timed))
		cq->times = batch->times[index];
	retire(cq, &batch->wcs[index]);
}

static int poll_device(struct cq *cq, struct batch *batch)
{
	return unlikely(cq->timed) ? cq_take_timed(cq, batch)
				   : ibv_poll_cq(cq->verbs, POLL_BATCH, batch->wcs);
}

/* On EFA, each completion that a destroyed or reset QP has left fails one poll with EINVAL. */
static _cold_ _noinline_ int take_after_failure(struct cq *cq, struct batch *batch, int result)
{
	for (int left = cq->verbs->cqe; left > 0 && result == -EINVAL; left--)
		result = poll_device(cq, batch);
	if (result >= 0)
		return result;
	cq->broken = true;
	cq_overrun(cq);
	return 0;
}

static int take_batch(struct cq *cq, struct batch *batch)
{
	const int count = unlikely(cq->broken || cq->is_aside) ? 0 : poll_device(cq, batch);

	return likely(count >= 0) ? count : take_after_failure(cq, batch, count);
}

/* For a receive: another CQ on which its QP may have completed sends before it. Or NULL. */
static struct cq *cq_of_earlier_sends(const struct cq *cq, const struct ibv_wc *wc)
{
	const struct work *work = address_to_pointer(wc->wr_id);
	const struct qp *qp;

	/* As in retire(). */
	if (!atomic_load_explicit(&work->busy, memory_order_acquire) ||
	    work->queue->kind == SUBMIT_SEND || wc->status != IBV_WC_SUCCESS)
		return NULL;
	qp = work->queue->kind == SUBMIT_RECV
		     ? (struct qp *)work->queue->owner
		     : srq_find_split_qp((struct srq *)work->queue->owner, wc->qp_num);
	return qp && qp->send_cq != cq && queue_outstanding(&qp->send) > 0 ? qp->send_cq : NULL;
}

/* The most completions that a poll can find. */
static int cq_capacity(const struct cq *cq)
{
	return cq->is_aside ? 0 : cq->verbs->cqe;
}

static _noinline_ void retire_earlier(struct cq *cq)
{
	struct batch *batch = &cq->poller->polled_earlier;
	int count = POLL_BATCH;

	for (int left = cq_capacity(cq); left >= 0 && count == POLL_BATCH; left -= POLL_BATCH) {
		count = take_batch(cq, batch);
		for (int i = 0; i < count; i++)
			retire_from(cq, batch, i);
	}
	if (cq->news)
		cq_notify_in_turn(cq);
}

_flatten_ int cq_poll(struct cq *cq)
{
	struct batch *batch = &cq->poller->polled;
	const int count = take_batch(cq, batch);
	const struct cq *emptied = NULL;

	for (int i = 0; i < count; i++) {
		struct cq *sends = cq_of_earlier_sends(cq, &batch->wcs[i]);

		/* An answer must not overtake the completion of the send that it answers. */
		if (sends && sends != emptied) {
			retire_earlier(sends);
			emptied = sends;
		}
		retire_from(cq, batch, i);
	}
	if (count > 0)
		cq_notify_in_turn(cq);
	return count;
}

void cq_empty(struct cq *cq)
{
	/* More may go on coming, but those that are there now come first. */
	for (int left = cq_capacity(cq); left >= 0; left -= POLL_BATCH)
		if (cq_poll(cq) < POLL_BATCH)
			break;
}

void cq_drain(struct cq *cq)
{
	cq_empty(cq);
	cqs_notify(cq->poller);
}
