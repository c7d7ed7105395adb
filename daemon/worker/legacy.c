/* SPDX-License-Identifier: MIT */
#include "daemon/worker/legacy.h"

void legacy_inherit(struct qp *qp)
{
	backlog_clear(qp);
	qp->send.inherited = queue_outstanding(&qp->send);
	qp->send.first_own = qp->send.posted;
}

void legacy_prepare_send(const struct queue *queue, struct work *work, struct ibv_send_wr *wr)
{
	work->muted = !work->signaled && queue_outstanding(queue) == queue->depth;
	if (work->muted) {
		work->signaled = true;
		wr->send_flags |= IBV_SEND_SIGNALED;
	}
}

bool legacy_retire_send(struct qp *qp, const struct completion *completion)
{
	struct queue *queue = &qp->send;

	if (queue->inherited > 0) {
		const int32_t ahead = (int32_t)(queue->first_own - completion->tag);

		queue->inherited = ahead > 0 ? (uint32_t)ahead - 1 : 0;
		backlog_hurry(qp);
		if (ahead > 0)
			return false;
	}
	return completion->status != IBV_WC_SUCCESS ||
	       !queue->work[completion->tag & queue->mask].muted;
}
