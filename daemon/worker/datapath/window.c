/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/window.h"

#include <search.h>
#include <stdlib.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/lock.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/retire.h"

/* From its post, how long work is waited for. It takes longer only behind a send that is stuck. */
#define GRACE_NS (500 * NSEC_PER_MSEC)
#define NAP_NS (100 * NSEC_PER_USEC)

/* As devices do, we ignore the other flags. */
#define PASSED_ACCESS (REMOTE_ACCESS | IBV_ACCESS_ZERO_BASED)

/* A bind or a local invalidation that the device has. */
struct window_work {
	struct list in_qp, in_context;
	struct qp *qp;
	uint32_t number;
	/* The client did not ask for its completion. */
	bool is_muted;
	struct mw *mw;
	/* NULL if it names no MR. */
	struct key *key;
	uint32_t new_rkey;
	uint64_t deadline;
};

/*
 * Any poller of a context may use its windows. This guards their `verbs` and their bindings, and
 * the contexts' lists of work. Nothing may end the worker while it has the lock.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list guarded = { &guarded, &guarded };

static int compare_indices(const void *a, const void *b)
{
	const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

static struct mw *find_window(const struct context *context, uint32_t rkey)
{
	const uint32_t index = rkey & ~WINDOW_TAG_MASK;
	uint32_t *const *found = tfind(&index, &context->windows, compare_indices);

	return found ? container_of(*found, struct mw, index) : NULL;
}

/* Posting */

static bool mr_allows(const struct key *key, const struct qp *qp, const struct submission *head)
{
	return key && key->bindable && key->root == qp->send.root &&
	       (key->writable || !(head->bind.access & REMOTE_STORES)) &&
	       range_within(head->remote_addr, head->bind_length, key->iova, key->length);
}

static bool prepare_bind(struct window_work *work, const struct submission *head,
			 struct ibv_send_wr *wr)
{
	/* Soft-RoCE's provider reads an MR even for a bind of no bytes. */
	static struct ibv_mr no_mr;
	const struct mw *mw = work->mw;

	if (mw->type == IBV_MW_TYPE_1 ? head->bind.access & IBV_ACCESS_ZERO_BASED
				      : head->bind_length == 0)
		return false;
	if (head->bind_length > 0) {
		work->key = keys_find(&mw->object.context->keys, head->bind.lkey);
		if (!mr_allows(work->key, work->qp, head))
			return false;
		work->key->was_bound = true;
	}

	/* The client knows which key the window has now, and the device says if that is wrong. */
	mw->verbs->rkey = head->rkey;
	wr->imm_data = 0;
	wr->bind_mw.mw = mw->verbs;
	wr->bind_mw.rkey = mw->index | (head->imm_data & WINDOW_TAG_MASK);
	work->new_rkey = wr->bind_mw.rkey;
	wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
		.mr = work->key ? work->key->bindable : &no_mr,
		.addr = head->remote_addr,
		.length = head->bind_length,
		.mw_access_flags = head->bind.access & PASSED_ACCESS,
	};
	return true;
}

static bool post_alone(const struct qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	wr->next = NULL;
	return ibv_post_send(qp->verbs, wr, &bad) == 0;
}

static bool post_local(struct window_work *work, const struct submission *head,
		       struct ibv_send_wr *wr)
{
	const bool binds = head->opcode == IBV_WR_BIND_MW;
	struct qp *qp = work->qp;
	struct mw *mw = find_window(qp->object.context, binds ? head->rkey : head->imm_data);

	SCOPED_LOCK(&lock);

	work->mw = mw;
	if (!mw || mw->root != qp->send.root ||
	    !(binds ? prepare_bind(work, head, wr) : mw->type == IBV_MW_TYPE_2))
		return false;
	if (mw->is_guarded && !binding_begin(&mw->binding, qp, wr))
		return false;

	wr->num_sge = 0;
	wr->send_flags = (wr->send_flags & IBV_SEND_FENCE) | IBV_SEND_SIGNALED;
	if (!post_alone(qp, wr)) {
		if (mw->is_guarded)
			binding_end(&mw->binding, false);
		return false;
	}
	list_append(&qp->window_works, &work->in_qp);
	list_append(&qp->object.context->window_works, &work->in_context);
	return true;
}

enum ibv_wc_status window_post(struct qp *qp, const struct submission *head, struct ibv_send_wr *wr)
{
	struct work *send = address_to_pointer(wr->wr_id);
	_cleanup_(freep) struct window_work *work = NULL;

	if (qp->state == IBV_QPS_ERR)
		return IBV_WC_WR_FLUSH_ERR;
	if (qp->object.context->offered.max_mw == 0 && head->opcode == IBV_WR_SEND_WITH_INV)
		return IBV_WC_LOC_QP_OP_ERR;
	if (head->opcode == IBV_WR_SEND_WITH_INV) {
		wr->invalidate_rkey = bindings_vet_key(qp, head->imm_data);
		return post_alone(qp, wr) ? IBV_WC_SUCCESS : IBV_WC_LOC_QP_OP_ERR;
	}

	work = malloc(sizeof(*work));
	if (!work)
		return IBV_WC_GENERAL_ERR;
	*work = (struct window_work){ .qp = qp,
				      .number = send->tag,
				      .is_muted = !send->signaled,
				      .deadline = clock_now() + GRACE_NS };
	if (!post_local(work, head, wr))
		return head->opcode == IBV_WR_BIND_MW ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_QP_OP_ERR;

	send->signaled = true;
	if (work->is_muted)
		mute_begin(qp);
	work = NULL;
	return IBV_WC_SUCCESS;
}

/* Completing */

static void set_bound(struct mw *mw, struct key *key, uint32_t rkey)
{
	if (mw->bound_to)
		mw->bound_to->n_windows--;
	if (key)
		key->n_windows++;
	mw->bound_to = key;
	mw->bound_rkey = rkey;
}

/* These refuse to deregister an MR under a window. A NIC's driver never hears of a bind. */
static bool device_keeps_account(const struct context *context)
{
	return context->device.identity.soft || context->device.has_lax_windows;
}

static void end_work(struct window_work *work, bool succeeded)
{
	SCOPED_LOCK(&lock);

	if (work->mw->is_guarded)
		binding_end(&work->mw->binding, succeeded);
	if (succeeded && !device_keeps_account(work->qp->object.context))
		set_bound(work->mw, work->key, work->new_rkey);
	mute_end(work->qp, work->is_muted);
	list_remove(&work->in_qp);
	list_remove(&work->in_context);
	free(work);
}

bool window_works_retire(struct qp *qp, uint32_t number, enum ibv_wc_status status)
{
	/* Each has a completion of its own, and those come in order. */
	struct window_work *work = container_of(qp->window_works.next, struct window_work, in_qp);
	const bool is_muted = work->is_muted;

	if (work->number != number)
		return true;
	end_work(work, status == IBV_WC_SUCCESS);
	if (is_muted)
		backlog_hurry(qp);
	return !is_muted || status != IBV_WC_SUCCESS;
}

void window_works_forget(struct qp *qp)
{
	struct window_work *work;

	list_for_each(work, &qp->window_works, in_qp)
		end_work(work, false);
}

/* Returns whether the peer was entitled to it. */
static bool note_invalidated(const struct context *context, const struct ibv_wc *wc)
{
	struct mw *mw = find_window(context, wc->invalidated_rkey);

	if (!mw)
		return !bindings_have_window(context, wc->invalidated_rkey);

	SCOPED_LOCK(&lock);
	return binding_note_invalidated(&mw->binding, wc->invalidated_rkey, wc->qp_num);
}

/* The completion of a later bind may have been polled first. */
static void note_free(struct mw *mw, uint32_t rkey)
{
	SCOPED_LOCK(&lock);

	if (mw && mw->bound_rkey == rkey)
		set_bound(mw, NULL, 0);
}

bool window_note_invalidation(const struct context *context, struct ibv_wc *wc)
{
	if (wc->status != IBV_WC_SUCCESS)
		return true;
	if (!context->device.has_lax_windows) {
		if (wc->wc_flags & IBV_WC_WITH_INV)
			note_free(find_window(context, wc->invalidated_rkey), wc->invalidated_rkey);
		return true;
	}
	wc->wc_flags |= IBV_WC_WITH_INV;
	if (note_invalidated(context, wc))
		return true;

	link_log(
		LOG_WARNING,
		"the peer of QP %u has invalidated the memory window 0x%x, which was not bound through that QP; restrict this tenant's peers",
		wc->qp_num, wc->invalidated_rkey);
	wc->status = IBV_WC_REM_INV_REQ_ERR;
	return false;
}

/* Adding and releasing */

/* The kernel destroys the youngest objects first, and so some QPs before their windows. */
static void release_at_exit(void)
{
	const struct mw *mw;

	/* Never unlocked: no other thread may touch them again. */
	pthread_mutex_lock(&lock);
	list_for_each(mw, &guarded, in_guarded)
		if (mw->binding.qp)
			(void)ibv_dealloc_mw(mw->verbs);
}

int window_add(struct mw *mw)
{
	static bool is_watching_exit;
	struct context *context = mw->object.context;

	mw->index = mw->verbs->rkey & ~WINDOW_TAG_MASK;
	mw->is_guarded = context->device.has_lax_windows && mw->type == IBV_MW_TYPE_2;
	mw->binding.rkey = mw->verbs->rkey;
	list_init(&mw->binding.in_qp);
	list_init(&mw->in_guarded);
	if (mw->is_guarded && !is_watching_exit) {
		if (atexit(release_at_exit) != 0)
			return refuse_no_memory();
		is_watching_exit = true;
	}

	pollers_pause(mw->object.session, context);
	if (!tsearch(&mw->index, &context->windows, compare_indices))
		return refuse_no_memory();
	if (!mw->is_guarded)
		return 0;

	SCOPED_LOCK(&lock);
	list_append(&guarded, &mw->in_guarded);
	return bindings_add_window(context, mw->index);
}

/* The oldest work that names `target`, which is a window, an MR's key or a QP. Or NULL. */
static const struct window_work *find_work(const struct context *context, const void *target)
{
	const struct window_work *work;

	list_for_each(work, &context->window_works, in_context)
		if (work->mw == target || work->key == target || work->qp == target)
			return work;
	return NULL;
}

/* Waits for the work that names `target`. Returns a QP that has not finished it in time, or NULL.
 */
static struct qp *await_works(const struct context *context, const void *target)
{
	const struct window_work *work;

	pollers_pause(context->object.session, context);
	while ((work = find_work(context, target))) {
		const bool is_late = clock_now() >= work->deadline;
		struct qp *qp = work->qp;

		cq_drain(qp->send_cq);
		if (find_work(context, target) != work)
			continue;
		if (is_late)
			return qp;
		nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
	}
	return NULL;
}

static bool has_windows(const struct key *key)
{
	SCOPED_LOCK(&lock);

	return key->n_windows > 0;
}

bool windows_use_key(struct context *context, const struct key *key)
{
	struct cq *cq;

	if (!has_windows(key))
		return false;
	/* An invalidation may have happened, and not have been seen yet. */
	objects_for_each(cq, context->object.session, CQ)
		if (cq->object.context == context && cq->poller)
			cq_drain(cq);
	return has_windows(key);
}

bool windows_await_binds(struct context *context, const struct key *key)
{
	return !await_works(context, key);
}

static int dealloc_guarded(struct mw *mw)
{
	SCOPED_LOCK(&lock);

	binding_clear(&mw->binding);
	list_remove(&mw->in_guarded);
	return ibv_dealloc_mw(TAKE_PTR(mw->verbs));
}

void window_release(struct mw *mw)
{
	struct context *context = mw->object.context;
	struct qp *qp;

	if (!mw->verbs)
		return;
	/* The device, too, would fail a QP whose work names a window that has gone. */
	while ((qp = await_works(context, mw))) {
		if (!qp->stopped)
			qp_break(qp);
		cq_drain(qp->send_cq);
		window_works_forget(qp);
	}
	tdelete(&mw->index, &context->windows, compare_indices);
	if (mw->is_guarded) {
		/* No command, since its QP must not be destroyed first. */
		object_check_destroyed(&mw->object, dealloc_guarded(mw));
		bindings_remove_window(context, mw->index);
	} else {
		object_check_destroyed(&mw->object, COMMAND(context, ibv_dealloc_mw(mw->verbs)));
		mw->verbs = NULL;
	}
	note_free(mw, mw->bound_rkey);
}

bool windows_may_use_qp(const struct qp *qp)
{
	SCOPED_LOCK(&lock);

	return !list_is_empty(&qp->bindings);
}

bool windows_use_qp(struct qp *qp)
{
	const struct binding *binding;

	if (!windows_may_use_qp(qp))
		return false;
	/* An invalidation may have happened, and not have been seen yet. */
	await_works(qp->object.context, qp);
	cq_drain(qp->recv_cq);
	list_for_each(binding, &qp->bindings, in_qp)
		if (binding->is_bound)
			return true;
	return false;
}

void windows_leave_qp(struct qp *qp)
{
	if (!windows_may_use_qp(qp))
		return;
	pollers_pause(qp->object.session, qp->object.context);
	while (!list_is_empty(&qp->bindings))
		window_release(container_of(qp->bindings.next, struct mw, binding.in_qp));
}
