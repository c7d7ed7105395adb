/* SPDX-License-Identifier: MIT */
/*
 * Sends that the device signals although the client did not ask for that. Their completions are
 * **muted**: the poller drops them, unless they are errors. They take spare entries of the device's
 * CQ, and when too few are left, the QP waits in its backlog.
 *
 * The work on memory windows is muted, for the reason in window.h. So is every unsignalled send on
 * a device that has none.
 */
#pragma once

#include "daemon/worker/datapath/qp.h"

/* Whether its send CQ has room for one more muted completion. */
static inline bool mute_has_room(const struct qp *qp)
{
	const struct cq *cq = qp->send_cq;

	/*
	 * A QP that has none may always have one, so that it never waits for another QP. Half of
	 * the spare entries are kept for that.
	 */
	return likely(qp->muted == 0) ||
	       (!cq->is_aside && cq->entries + 2 * cq->muted < (uint32_t)cq->verbs->cqe);
}

static inline void mute_begin(struct qp *qp)
{
	qp->muted++;
	qp->send_cq->muted++;
}

static inline void mute_end(struct qp *qp, uint32_t count)
{
	qp->muted -= count;
	qp->send_cq->muted -= count;
}

/* The rest is for a QP that `signals_every_send`. */

static inline void mute_post_send(struct qp *qp, const struct submission *head, struct work *work,
				  struct ibv_send_wr *wr)
{
	work->muted = !(head->flags & IBV_SEND_SIGNALED);
	work->signaled = true;
	wr->send_flags |= IBV_SEND_SIGNALED;
	if (work->muted)
		mute_begin(qp);
}

/* Returns whether the client is to hear of it. */
static inline bool mute_retire_send(struct qp *qp, const struct work *work,
				    enum ibv_wc_status status)
{
	if (!work->muted)
		return true;
	mute_end(qp, 1);
	backlog_hurry(qp);
	return status != IBV_WC_SUCCESS;
}

/* For any QP, when no completion of its sends is expected any more. */
static inline void mute_forget_sends(struct qp *qp)
{
	if (qp->signals_every_send && qp->muted > 0)
		mute_end(qp, qp->muted);
}
