/* SPDX-License-Identifier: MIT */
#include "daemon/worker/held/old_sends.h"

void old_sends_inherit(struct qp *qp)
{
	backlog_clear(qp);
	qp->send.inherited = queue_outstanding(&qp->send);
	qp->send.first_own = qp->send.posted;
}

void old_sends_prepare(const struct queue *queue, struct work *work, struct ibv_send_wr *wr)
{
	work->muted = !work->signaled && queue_outstanding(queue) == queue->depth;
	if (work->muted) {
		work->signaled = true;
		wr->send_flags |= IBV_SEND_SIGNALED;
	}
}

bool old_sends_retire(struct qp *qp, uint32_t number, enum ibv_wc_status status)
{
	struct queue *queue = &qp->send;

	if (queue->inherited > 0) {
		const int32_t ahead = (int32_t)(queue->first_own - number);

		queue->inherited = ahead > 0 ? (uint32_t)ahead - 1 : 0;
		backlog_hurry(qp);
		if (ahead > 0)
			return false;
	}
	return status != IBV_WC_SUCCESS || !queue->work[number & queue->mask].muted;
}
