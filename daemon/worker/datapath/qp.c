/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/qp.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/decoy.h"
#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/retire.h"
#include "daemon/worker/datapath/window.h"

/* All that a query can ask for. */
#define ALL_ATTRIBUTES (2 * IBV_QP_DEST_QPN - 1)

Vb__Link__QpName qp_name_on_link(const struct qp *qp)
{
	Vb__Link__QpName name = VB__LINK__QP_NAME__INIT;

	name.handle = qp->object.handle;
	name.qp_num = qp->number;
	return name;
}

/* If this fails the device has gone, and the QP with it. */
static int move_to_error(const struct qp *qp)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

	return ops_of(&qp->object)->modify_qp(qp->verbs, &attr, IBV_QP_STATE);
}

static void note_stopped(struct qp *qp)
{
	qp->state = IBV_QPS_ERR;
	qp->stopped = true;
	/* If this is dropped, strangers are only kept from its peer until it is reset. */
	if (atomic_exchange(&qp->is_aimed, false))
		link_offer_stopped(qp_name_on_link(qp));
	backlog_hurry(qp);
	qp_expect_flushes(qp);
}

void qp_fail(struct qp *qp)
{
	if (qp->is_leaving)
		return;
	(void)move_to_error(qp);
	note_stopped(qp);
}

void qp_break(struct qp *qp)
{
	/* First, so that a program that meets a flushed completion finds the cause waiting. */
	context_post_event(qp->object.context, IBV_EVENT_QP_FATAL, qp->object.handle, 0);
	qp_fail(qp);
}

/* Returns 0 or a positive errno. */
static int query(struct qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_init_attr unused;

	*attr = (struct ibv_qp_attr){};
	return abs(ops_of(&qp->object)->query_qp(qp->verbs, attr, mask, &unused));
}

void qp_notice_error(struct qp *qp, bool is_fatal)
{
	struct ibv_qp_attr attr;
	int error;

	if (qp->stopped || qp->is_leaving)
		return;
	error = query(qp, &attr, IBV_QP_STATE);
	if (error == EOPNOTSUPP ? is_fatal && qp->state != IBV_QPS_RESET
				: error == 0 && attr.qp_state == IBV_QPS_ERR)
		qp_fail(qp);
}

void qp_notice_failed_work(struct qp *qp, bool is_fatal)
{
	if (!is_fatal || !qp->object.context->device.fails_qps_itself)
		qp_notice_error(qp, is_fatal);
	else if (!qp->stopped && !qp->is_leaving && qp->state != IBV_QPS_RESET)
		note_stopped(qp);
}

void qp_forget_work(struct qp *qp)
{
	backlog_clear(qp);
	window_works_forget(qp);
	mute_forget_sends(qp);
	qp->keeps_path = false;
	queue_forget(&qp->send);
	queue_forget(&qp->recv);
	qp->bad_send = (struct bad_send){};
	if (qp->send_cq)
		cq_drain(qp->send_cq);
	if (qp->recv_cq)
		cq_drain(qp->recv_cq);
}

/* MANA has no such verb, and EFA refuses to be asked for more than a few attributes. */
static void recall(struct qp *qp, struct ibv_qp_attr *attr)
{
	const int error = COMMAND(qp->object.context, query(qp, attr, IBV_QP_STATE));
	enum ibv_qp_state state;

	poller_pause(qp->poller);
	state = error == 0 ? attr->qp_state : qp->state;
	*attr = qp->given;
	attr->qp_state = state;
}

int qp_query(struct qp *qp, struct ibv_qp_attr *attr)
{
	int r;

	poller_pause(qp->poller);
	r = COMMAND(qp->object.context, query(qp, attr, ALL_ATTRIBUTES));
	if (r == EOPNOTSUPP)
		recall(qp, attr);
	else if (r != 0)
		return context_refuse(qp->object.context, r, "query a QP");
	if (attr->qp_state == IBV_QPS_ERR) {
		poller_pause(qp->poller);
		qp_notice_failed_work(qp, r == 0);
	}
	return 0;
}

/* A provider locks nothing that belongs to a thread domain. */
static bool is_of_thread_domain(const struct poller *poller)
{
	return poller != poller->context->poller;
}

static bool needs_cqs_to_itself(const struct poller *poller)
{
	return is_of_thread_domain(poller) || poller->context->device.cleans_cqs_unsafely;
}

int qp_lock_cqs(struct qp *qp)
{
	return cqs_lock(qp->poller, qp->send_cq, qp->recv_cq);
}

int cqs_lock(const struct poller *poller, struct cq *send_cq, struct cq *recv_cq)
{
	int (*const lock)(struct object_lock *) =
		needs_cqs_to_itself(poller) ? object_lock_write : object_lock_read;
	const int r = lock(&send_cq->object.lock);

	return r < 0 ? r : lock(&recv_cq->object.lock);
}

void qp_begin_leaving(struct qp *qp)
{
	poller_pause(qp->poller);
	handle_lend(&qp->object.session->handles, qp->object.handle, NULL);
	backlog_clear(qp);
	qp->is_leaving = true;
}

void qp_end_leaving(struct qp *qp)
{
	qp->is_leaving = false;
	handle_lend(&qp->object.session->handles, qp->object.handle, qp->poller);
}

/* Another request could free a window that its work names, and take the work for finished. */
static bool can_leave_unpaused(const struct qp *qp)
{
	return list_is_empty(&qp->window_works) && !windows_may_use_qp(qp);
}

void qp_fail_leaving(struct qp *qp)
{
	if (can_leave_unpaused(qp))
		command_begin(qp->object.context);
	(void)move_to_error(qp);
	command_end();
	poller_pause(qp->poller);
	note_stopped(qp);
}

void qp_begin_cleaning(struct qp *qp)
{
	/* The provider also gives the SRQ back the entries of those completions. */
	if (!can_leave_unpaused(qp) || (qp->srq && is_of_thread_domain(qp->srq->poster)))
		return;
	if (needs_cqs_to_itself(qp->poller)) {
		cq_set_aside(qp->send_cq);
		cq_set_aside(qp->recv_cq);
	}
	command_begin(qp->object.context);
}

void qp_end_cleaning(struct qp *qp)
{
	command_end();
	poller_pause(qp->poller);
	if (qp->send_cq->is_aside)
		cq_take_back(qp->send_cq);
	if (qp->recv_cq->is_aside)
		cq_take_back(qp->recv_cq);
}

static int compare_numbers(const void *a, const void *b)
{
	const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

int qp_join_context(struct qp *qp)
{
	return tsearch(&qp->number, &qp->object.context->qps, compare_numbers) ? 0
									       : refuse_no_memory();
}

void qp_quit_context(struct qp *qp)
{
	tdelete(&qp->number, &qp->object.context->qps, compare_numbers);
}

struct qp *qp_find_by_number(const struct session *session, const char *device, uint32_t number)
{
	const struct poller *poller;

	list_for_each(poller, &session->pollers, in_session) {
		const struct context *context = poller->context;
		uint32_t *const *found = tfind(&number, &context->qps, compare_numbers);

		if (found && !context->is_lost && strcmp(context_name(context), device) == 0)
			return container_of(*found, struct qp, number);
	}
	return NULL;
}

int qp_join_srq(struct qp *qp)
{
	if (!qp->srq || qp->send_cq == qp->recv_cq)
		return 0;
	return tsearch(&qp->number, &qp->srq->split_qps, compare_numbers) ? 0 : refuse_no_memory();
}

void qp_quit_srq(struct qp *qp)
{
	if (qp->srq)
		tdelete(&qp->number, &qp->srq->split_qps, compare_numbers);
}

struct qp *srq_find_split_qp(const struct srq *srq, uint32_t number)
{
	uint32_t *const *found = tfind(&number, &srq->split_qps, compare_numbers);

	return found ? container_of(*found, struct qp, number) : NULL;
}

static void flush_receives(struct qp *qp)
{
	struct completion completion = {
		.queue = qp->object.handle,
		.kind = SUBMIT_RECV,
		.status = IBV_WC_WR_FLUSH_ERR,
		.qp_num = qp->number,
	};

	for (uint32_t i = 0; i < qp->recv.depth; i++) {
		completion.tag = (qp->recv.next_tag + i) % qp->recv.depth;
		if (!qp->recv.work[completion.tag].busy)
			continue;
		if (qp->recv.keeper)
			qp->recv.keeper->complete_recv(&qp->recv, qp->recv_cq, &completion);
		qp->recv.work[completion.tag].busy = false;
		cq_deliver(qp->recv_cq, &completion);
	}
	cq_notify(qp->recv_cq);
}

void qp_flush_work(struct qp *qp)
{
	qp->bad_send =
		(struct bad_send){ .status = IBV_WC_WR_FLUSH_ERR, .number = qp->send.retired };
	bad_send_finish(qp);
	flush_receives(qp);
}
