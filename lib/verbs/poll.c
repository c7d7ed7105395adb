/* SPDX-License-Identifier: MIT */
/* Polling a CQ. */
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/core/report.h"
#include "lib/memory/stage.h"
#include "lib/verbs/cq.h"
#include "lib/verbs/qp.h"
#include "lib/verbs/srq.h"
#include "proto/flaw.h"

/* What became of a completion in the ring. */
enum outcome {
	/* The program has it. */
	REPORTED,
	/* Its queue has gone, or it has been flushed already. */
	STALE,
	/* Its staged data could not be delivered, and the program has an error in its place. */
	FAILED,
	/* The same happened to an earlier, unsignalled request. This one is still to come. */
	EARLIER_FAILED,
};

/* What went wrong in one poll. */
struct trouble {
	/* vb_last_error() has the reason of one of its completions. */
	bool is_explained;
	/* The handle of a QP whose staged data could not be delivered, or 0. */
	uint32_t failed_qp;
};

static void (*_Atomic watcher)(const char *reason);

void vbi_watch_completions(void (*tell)(const char *reason))
{
	watcher = tell;
}

const char *vb_wc_status_str(enum ibv_wc_status status)
{
	return status_name(status);
}

static void to_wc(const struct completion *completion, uint64_t wr_id, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){
		.wr_id = wr_id,
		.status = completion->status,
		.opcode = completion->opcode,
		.vendor_err = completion->vendor_err,
		.byte_len = completion->byte_len,
		.imm_data = completion->imm_data,
		.qp_num = completion->qp_num,
		.src_qp = completion->src_qp,
		.wc_flags = completion->wc_flags,
		.pkey_index = completion->pkey_index,
		.slid = completion->slid,
		.sl = completion->sl,
		.dlid_path_bits = completion->dlid_path_bits,
	};
}

static bool unstage_send(struct stage *stage, bool succeeded)
{
	const bool delivered = !succeeded || stage_deliver(stage, SIZE_MAX) == 0;

	stage_release(stage);
	return delivered;
}

/* A completion also retires the sends before it, which were unsignalled and succeeded. */
static enum outcome retire_send(struct send_queue *queue, const struct completion *completion,
				struct ibv_wc *wc)
{
	uint32_t number = atomic_load_explicit(&queue->retired, memory_order_relaxed);
	/* Pairs with the release in vb_post_send(). */
	const uint32_t posted = atomic_load_explicit(&queue->posted, memory_order_acquire);
	enum outcome outcome = REPORTED;

	if (unlikely(completion->tag - number >= posted - number))
		return STALE;

	for (;; number++) {
		struct stage *stage = queue->work[number & queue->mask].stage;
		const bool last = number == completion->tag;

		if (unlikely(stage) &&
		    !unstage_send(stage, !last || completion->status == IBV_WC_SUCCESS))
			outcome = last ? FAILED : EARLIER_FAILED;
		if (last || outcome != REPORTED)
			break;
	}

	to_wc(completion, queue->work[number & queue->mask].wr_id, wc);
	/* Pairs with the acquire in vb_post_send(): these entries are free. */
	atomic_store_explicit(&queue->retired, number + 1, memory_order_release);
	return outcome;
}

static enum outcome retire_recv(struct recv_queue *queue, const struct completion *completion,
				struct ibv_wc *wc)
{
	enum outcome outcome = REPORTED;
	struct work *work;

	if (unlikely(completion->tag >= queue->depth))
		return STALE;
	work = recv_work(queue, completion->tag);
	/* Pairs with the release in vb_post_recv(). */
	if (unlikely(!atomic_load_explicit(&work->busy, memory_order_acquire)))
		return STALE;

	to_wc(completion, work->wr_id, wc);
	if (unlikely(work->stage) && wc->status == IBV_WC_SUCCESS && wc->opcode == IBV_WC_RECV &&
	    stage_deliver(work->stage, wc->byte_len) < 0)
		outcome = FAILED;
	recv_work_finish(work);
	return outcome;
}

static enum outcome retire(const struct vb_cq *cq, const struct completion *completion,
			   struct ibv_wc *wc)
{
	struct object *object = object_find(&cq->object.session->objects, completion->queue);

	if (unlikely(!object))
		return STALE;
	if (completion->kind == SUBMIT_SEND)
		return retire_send(&((struct vb_qp *)object)->send, completion, wc);
	if (completion->kind == SUBMIT_RECV)
		return retire_recv(&((struct vb_qp *)object)->recv, completion, wc);
	return retire_recv(&((struct vb_srq *)object)->queue, completion, wc);
}

static uint32_t handle_of_qp(struct vb_cq *cq, const struct completion *completion)
{
	const struct vb_qp *qp;

	if (completion->kind == SUBMIT_SRQ_RECV)
		list_for_each(qp, &cq->receivers, in_receivers)
			if (qp->number == completion->qp_num)
				return qp->object.handle;
	return completion->queue;
}

/* `wc` has just been made from an error completion, or from one whose delivery failed. */
static _cold_ _noinline_ void explain(struct vb_cq *cq, struct completion completion,
				      enum outcome outcome, struct ibv_wc *wc,
				      struct trouble *trouble)
{
	void (*const tell)(const char *reason) = watcher;
	char reason[EXPLANATION_BYTES];

	if (outcome >= FAILED) {
		trouble->failed_qp = handle_of_qp(cq, &completion);
		completion.status = IBV_WC_LOC_PROT_ERR;
		completion_set_flaw(&completion, (struct flaw){ .kind = FLAW_UNDELIVERED });
	}
	/* The rest is not valid, and has brought the flaw. */
	*wc = (struct ibv_wc){ .wr_id = wc->wr_id,
			       .status = completion.status,
			       .opcode = wc->opcode,
			       .vendor_err = wc->vendor_err,
			       .qp_num = wc->qp_num };
	if (!status_is_news(wc->status))
		return;

	completion_explain(&completion, &wc->wr_id, reason);
	if (!trouble->is_explained)
		error_set("%s", reason);
	trouble->is_explained = true;
	if (tell)
		tell(reason);
}

/* Stops after a delivery that failed. */
static int take_from_ring(struct vb_cq *cq, int max, struct ibv_wc *wc, struct vb_wc_times *times,
			  struct trouble *trouble)
{
	const uint32_t start = cq->consumed;
	const struct completion *completion;
	int count = 0;

	while (count < max && !trouble->failed_qp && (completion = cq_peek(cq, cq->consumed))) {
		const enum outcome outcome = retire(cq, completion, &wc[count]);

		if (unlikely(outcome >= FAILED || (outcome == REPORTED && completion->status)))
			explain(cq, *completion, outcome, &wc[count], trouble);
		if (times)
			times[count] =
				(struct vb_wc_times){ cq_times_of(completion)->raw,
						      cq_times_of(completion)->wallclock_ns };
		count += outcome != STALE;
		cq->consumed += outcome != EARLIER_FAILED;
	}

	if (cq->consumed != start)
		cq_publish(cq);
	return count;
}

static struct completion flushed(const struct vb_qp *qp, uint32_t tag)
{
	return (struct completion){ .tag = tag,
				    .status = IBV_WC_WR_FLUSH_ERR,
				    .qp_num = qp->number };
}

/* Does a dead worker's last duty. As in verbs, receives that an SRQ still holds are not flushed. */
static _noinline_ int flush(struct vb_cq *cq, int max, struct ibv_wc *wc)
{
	struct vb_qp *qp;
	int count = 0;

	list_for_each(qp, &cq->senders, in_senders) {
		while (count < max && qp->send.retired != qp->send.posted) {
			const struct completion completion = flushed(qp, qp->send.retired);

			retire_send(&qp->send, &completion, &wc[count++]);
		}
	}
	list_for_each(qp, &cq->receivers, in_receivers) {
		for (uint32_t i = 0; count < max && i < qp->recv.depth; i++) {
			const struct completion completion =
				flushed(qp, (qp->recv.next_tag + i) % qp->recv.depth);

			count += retire_recv(&qp->recv, &completion, &wc[count]) == REPORTED;
		}
	}
	return count;
}

static _noinline_ void move_to_error(struct vb_session *session, uint32_t handle)
{
	const struct last_error reason = last_error;

	report_last_error(session, "vb_poll_cq", EFAULT);
	qp_move_to_error(session, handle);
	last_error = reason;
}

static int poll_guarded(struct vb_cq *cq, int max, struct ibv_wc *wc, struct vb_wc_times *times,
			struct trouble *trouble)
{
	const struct completion_ring *ring = cq->mapping.data;
	/* Read before the ring, these say that an empty ring stays empty. */
	const bool ended = session_has_ended(cq->object.session);
	const bool overrun = atomic_load_explicit(&ring->overrun, memory_order_acquire);
	int count = take_from_ring(cq, max, wc, times, trouble);

	if (count == 0 &&
	    unlikely(atomic_load_explicit(&ring->needs_doorbell, memory_order_relaxed)))
		cq_ring_doorbell(cq);
	if (likely(count > 0 || max == 0 || !(ended || overrun)))
		return count;
	if (!ended)
		return fail(EOVERFLOW, CQ_OVERRUN_FORMAT, cq->entries);
	count = flush(cq, max, wc);
	if (times)
		memset(times, 0, (size_t)count * sizeof(*times));
	return count > 0 ? count : session_fail_ended(cq->object.session);
}

/* `times` may be NULL. */
static inline int poll_cq(struct vb_cq *cq, int max, struct ibv_wc *completions,
			  struct vb_wc_times *times)
{
	struct trouble trouble = {};
	int r;

	if (unlikely(max < 0))
		return fail(EINVAL, "cannot poll for %d completions; pass the array's length", max);

	r = guard_enter(cq->guard, &cq->object);
	if (r < 0)
		return r;
	r = poll_guarded(cq, max, completions, times, &trouble);
	guard_leave(cq->guard);

	if (unlikely(trouble.failed_qp))
		move_to_error(cq->object.session, trouble.failed_qp);
	if (r != 0) {
		backoff_reset(&thread_backoff);
		return r;
	}

	/* The program is probably spinning, perhaps on the core that the worker needs. */
	backoff_step(&thread_backoff);
	session_watch(cq->object.session);
	return 0;
}

_flatten_ int vb_poll_cq(struct vb_cq *cq, int max, struct ibv_wc *completions)
{
	return poll_cq(cq, max, completions, NULL);
}

_flatten_ int vb_poll_cq_timed(struct vb_cq *cq, int max, struct ibv_wc *completions,
			       struct vb_wc_times *times)
{
	return poll_cq(cq, max, completions, times);
}
