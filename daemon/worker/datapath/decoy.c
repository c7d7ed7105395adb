/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/decoy.h"

#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/retire.h"

/* Some providers copy a small message to its SGE with the CPU, and look at no key. */
static char scratch[4096];

struct ibv_sge decoy_sge(uint64_t length)
{
	return (struct ibv_sge){ .addr = (uintptr_t)scratch,
				 .length = (uint32_t)MIN(MAX(length, 1), sizeof(scratch)) };
}

void bad_send_begin(struct qp *qp, struct bad_send bad_send)
{
	const struct queue *queue = &qp->send;

	bad_send.after = bad_send.number;
	while (bad_send.after != queue->retired &&
	       !queue->work[(bad_send.after - 1) & queue->mask].signaled)
		bad_send.after--;
	qp->bad_send = bad_send;
	bad_send_advance(qp);
}

static bool post_decoy(struct qp *qp)
{
	/* Long enough that no device takes it inline. */
	struct ibv_sge sge = decoy_sge(256);
	struct ibv_send_wr *bad, wr = {
		.wr_id = (uintptr_t)&qp->send.work[qp->bad_send.number & qp->send.mask],
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (qp_type_of(qp->type)->is_datagram) {
		const struct ah *ah = qp_find_ah(qp, qp->bad_send.ah);

		if (!ah)
			return false;
		wr.wr.ud.ah = ah->verbs;
		wr.wr.ud.remote_qpn = qp->bad_send.remote_qpn;
	}
	return ibv_post_send(qp->verbs, &wr, &bad) == 0;
}

void bad_send_advance(struct qp *qp)
{
	if (qp->bad_send.decoy_posted || (int32_t)(qp->send.retired - qp->bad_send.after) < 0)
		return;

	if (qp->state == IBV_QPS_ERR)
		qp->bad_send.status = IBV_WC_WR_FLUSH_ERR;
	qp->bad_send.decoy_posted = true;
	if (!post_decoy(qp))
		bad_send_finish(qp);
}

void bad_send_finish(struct qp *qp)
{
	struct queue *queue = &qp->send;
	struct completion completion = {
		.queue = qp->object.handle,
		.tag = qp->bad_send.number,
		.kind = SUBMIT_SEND,
		.status = (uint8_t)qp->bad_send.status,
		.qp_num = qp->number,
	};

	if (status_is_news(completion.status))
		completion_set_flaw(&completion, queue->work[completion.tag & queue->mask].flaw);
	qp->bad_send = (struct bad_send){};
	qp_fail(qp);
	mute_forget_sends(qp);

	for (; queue->retired != queue->posted; queue->retired++)
		queue->work[queue->retired & queue->mask].busy = false;
	for (; completion.tag != queue->posted; completion.tag++) {
		if (!queue->keeper ||
		    queue->keeper->retire_send(qp, completion.tag, completion.status))
			cq_deliver(qp->send_cq, &completion);
		completion.status = IBV_WC_WR_FLUSH_ERR;
		completion_set_flaw(&completion, (struct flaw){});
	}
	cq_notify(qp->send_cq);
}
