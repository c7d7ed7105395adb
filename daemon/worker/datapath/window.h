/* SPDX-License-Identifier: MIT */
/*
 * Memory windows as pollers have them, and the work that binds and invalidates them.
 *
 * Such work names a window and an MR by the device's keys, which another session may get next. So
 * neither may go while the device still has the work. To learn when it has finished, the worker has
 * the device signal all of it, and mutes the completions that the client did not ask for.
 */
#pragma once

#include "daemon/worker/datapath/binding.h"

struct mw {
	struct object object;
	/* NULL once it has left the device. It can then only be destroyed. */
	struct ibv_mw *verbs;
	const struct pd *root;
	enum ibv_mw_type type;
	/* Its rkey without the low byte. */
	uint32_t index;
	/* The MR of its last bind that succeeded, and the rkey that it got. NULL if it is free. */
	struct key *bound_to;
	uint32_t bound_rkey;
	/* Whether it has a binding, which is then among all the worker's. */
	bool is_guarded;
	struct binding binding;
	struct list in_guarded;
};

/* For pollers. */

/*
 * Checks a send with invalidation, a bind or a local invalidation, and posts it. `wr` has all that
 * an ordinary send has. Returns IBV_WC_SUCCESS, or else the error that it must end in.
 */
enum ibv_wc_status window_post(struct qp *qp, const struct submission *head,
			       struct ibv_send_wr *wr);

/* The sends up to this one have retired. Returns whether the client is to hear of it. */
bool window_works_retire(struct qp *qp, uint32_t number, enum ibv_wc_status status);

/* The device has dropped the QP's work. */
void window_works_forget(struct qp *qp);

/* Soft-RoCE gives programs the kernel's own flag, which has another meaning in verbs. */
#define KERNEL_WC_WITH_INV IBV_WC_IP_CSUM_OK

/*
 * For a completion with either flag. It gives one of Soft-RoCE the right one. If hardware would
 * have refused the invalidation, it makes the completion an error and returns false. The QP must
 * then fail.
 */
bool window_note_invalidation(const struct context *context, struct ibv_wc *wc);

/* For the main thread. These pause the context's pollers, and may wait briefly for the device. */

/* Lets work name a window that the device has just made. */
int window_add(struct mw *mw);

/* Takes it from the device, if that has it. A QP that has not finished its work on it is broken. */
void window_release(struct mw *mw);

/* Whether the device may have a window that points to the QP. It pauses nothing. */
bool windows_may_use_qp(const struct qp *qp);

/* Whether it has one that is known to be bound. */
bool windows_use_qp(struct qp *qp);

/* Before a QP is destroyed: releases the windows that may point to it. */
void windows_leave_qp(struct qp *qp);

/* Returns whether every bind to that MR has finished. */
bool windows_await_binds(struct context *context, const struct key *key);

/* After that: whether a window is bound to it, on a device that would not say so itself. */
bool windows_use_key(struct context *context, const struct key *key);
