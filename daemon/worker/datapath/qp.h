/* SPDX-License-Identifier: MIT */
/* A QP as its poller has it, with the SRQ and the address handles that it posts with. */
#pragma once

#include "daemon/worker/datapath/cq.h"
#include "daemon/worker/datapath/queue.h"

struct ah {
	struct object object;
	struct ibv_ah *verbs;
	const struct pd *root;
	struct ibv_ah_attr path;
	/* A reload has taken its path away. It changes only while the pollers are paused. */
	bool is_withdrawn;
};

struct srq {
	struct object object;
	struct ibv_srq *verbs;
	struct pd *pd;
	struct queue queue;
	/* The poller that takes its posts, which is its domain's. */
	struct poller *poster;
	/* That of its QPs, while it has any. */
	struct poller *poller;
	/* Of struct qp, by number: those whose sends complete on another CQ than their receives. */
	void *split_qps;
	/* The device has refused a receive. */
	bool has_failed;
};

/* Where a QP leads, in the device's own numbers. Zeroes lead nowhere. */
struct aim {
	uint32_t dest_qp_num;
	/* The path, and then the alternate one if there is one. */
	uint8_t n_paths;
	struct ibv_ah_attr paths[LINK_MAX_ROUTES];
	uint16_t alt_pkey_index;
};

/* A send that the device must not get: see datapath/decoy.h. */
struct bad_send {
	/* IBV_WC_SUCCESS if there is none. */
	enum ibv_wc_status status;
	uint32_t number;
	/* The decoy waits until this many sends have retired. */
	uint32_t after;
	bool decoy_posted;
	/* For a decoy on UD. */
	uint32_t ah, remote_qpn;
};

struct qp {
	struct object object;
	struct ibv_qp *verbs;
	uint32_t number;
	struct poller *poller;
	enum ibv_qp_type type;
	/* As far as we know: the device goes to ERR by itself. */
	enum ibv_qp_state state;
	/* The device is known to have it in ERR, and not just expected to. */
	bool stopped;
	/* It is being reset or destroyed, and its poller gives the device no verb for it. */
	bool is_leaving;
	struct ibv_qp_cap cap;
	bool signal_all, takes_atomic_writes;
	/* `verbs` again, for those: only ibv_wr_*() has them. NULL once the device has gone. */
	struct ibv_qp_ex *atomic_writer;
	/* As the client last set it. Only the main thread uses this one. */
	enum ibv_qp_state requested_state;
	/* It is in ERR, and has completed its last receive of the SRQ. The main thread's too. */
	bool has_left_srq;
	/* qp_leave_srq() has moved it to ERR, of which the client is not told. */
	bool leaves_quietly;
	/* The shown number. */
	uint8_t port;
	uint16_t pkey_index;
	uint32_t qkey;
	/* What the device has been given. It changes only while its poller is paused. */
	struct aim aim;
	/* The attributes that it has been given, for a device that cannot be asked. */
	struct ibv_qp_attr given;
	/* The supervisor takes it to lead somewhere. */
	atomic_bool is_aimed;
	/* Only for the next client of a held session. */
	uint32_t sq_psn, habitual_port;
	/* The handle of the identifier that has connected it since its last RESET. */
	uint32_t cm_id;

	/* NULL until they are bound. */
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	struct queue send, recv;
	struct bad_send bad_send;
	/* Its binds and local invalidations in the device: see window.h. */
	struct list window_works;
	/* See mute.h. */
	bool signals_every_send;
	uint32_t muted;
	struct backlog backlog;
	/* Of struct binding: see binding.h. */
	struct list bindings;
	/* The multicast groups that it is attached to: see verbs/multicast.h. */
	struct list groups;
	/* A send with invalidation has passed because of where its path leads. */
	bool keeps_path;
};

Vb__Link__QpName qp_name_on_link(const struct qp *qp);

/* All its attributes, as the device has them. It is a command. */
int qp_query(struct qp *qp, struct ibv_qp_attr *attr);

/* Enters it in its context's `qps`, and takes it out. */
int qp_join_context(struct qp *qp);
void qp_quit_context(struct qp *qp);

/* The session's QP with this number on a device that has not gone, or NULL. */
struct qp *qp_find_by_number(const struct session *session, const char *device, uint32_t number);

/*
 * To reset or destroy a QP, a provider takes the QP's completions out of its CQs. A request that
 * may do either calls the first of these before it changes anything.
 */
int qp_lock_cqs(struct qp *qp);
/* The same for a QP that is about to be made for that poller, and may be destroyed again. */
int cqs_lock(const struct poller *poller, struct cq *send_cq, struct cq *recv_cq);
/* From here on the QP takes no work, and its sends do not complete. */
void qp_begin_leaving(struct qp *qp);
/* Moves one that is leaving to ERR. */
void qp_fail_leaving(struct qp *qp);
/* As command_begin() and command_end(), for that command. Afterwards its poller is paused. */
void qp_begin_cleaning(struct qp *qp);
void qp_end_cleaning(struct qp *qp);
/* For one that has only been reset. */
void qp_end_leaving(struct qp *qp);

/* With its poller paused: enters it in its SRQ's `split_qps`, and takes it out. */
int qp_join_srq(struct qp *qp);
void qp_quit_srq(struct qp *qp);

/* The rest are its poller's to call. */

/* The one of `split_qps` that has the number, or NULL. */
struct qp *srq_find_split_qp(const struct srq *srq, uint32_t number);

/* Moves it to ERR. On one that is there, this has the device flush receives posted since. */
void qp_fail(struct qp *qp);

/* The same for one that has done nothing wrong. Its client gets IBV_EVENT_QP_FATAL. */
void qp_break(struct qp *qp);

/*
 * Something has gone wrong, and the device may have moved it to ERR. If the device cannot be asked,
 * `is_fatal` decides.
 */
void qp_notice_error(struct qp *qp, bool is_fatal);

/* The same on news that cannot be stale, such as a completion. It spares commands where it can. */
void qp_notice_failed_work(struct qp *qp, bool is_fatal);

/* Some providers make up flushed completions when they are polled, and raise no event for them. */
static inline void qp_expect_flushes(const struct qp *qp)
{
	cq_heat(qp->send_cq);
	cq_heat(qp->recv_cq);
}

/* The device has gone: completes, as flushed, the work that it has not. */
void qp_flush_work(struct qp *qp);

/* The device has dropped its work: so do we, with the completions that are on their way. */
void qp_forget_work(struct qp *qp);

/* An address handle of the QP's context, or NULL. */
static inline const struct ah *qp_find_ah(const struct qp *qp, uint32_t handle)
{
	return object_as(handle_find_lent(qp->poller->handles, handle, qp->object.context),
			 VB__KIND__KIND_AH);
}
