/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/qp_modify.h"

#include <stdio.h>
#include <string.h>

#include "daemon/device/provider/transition.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/policy/firewall.h"
#include "daemon/worker/verbs/aim.h"
#include "daemon/worker/verbs/path.h"
#include "daemon/worker/verbs/port.h"
#include "daemon/worker/verbs/srq.h"
#include "proto/convert.h"

struct change {
	struct qp *qp;
	const struct context *context;
	struct ibv_qp_attr attr;
	uint32_t mask;
	enum ibv_qp_state from, to;
	/* What the QP will have. The port is the shown one. */
	uint8_t port;
	uint16_t pkey_index;
	struct aim aim;
};

/* The lowest bit of a mask. */
static const char *mask_name(uint32_t mask)
{
	static const char *const names[32] = {
		"IBV_QP_STATE",
		"IBV_QP_CUR_STATE",
		"IBV_QP_EN_SQD_ASYNC_NOTIFY",
		"IBV_QP_ACCESS_FLAGS",
		"IBV_QP_PKEY_INDEX",
		"IBV_QP_PORT",
		"IBV_QP_QKEY",
		"IBV_QP_AV",
		"IBV_QP_PATH_MTU",
		"IBV_QP_TIMEOUT",
		"IBV_QP_RETRY_CNT",
		"IBV_QP_RNR_RETRY",
		"IBV_QP_RQ_PSN",
		"IBV_QP_MAX_QP_RD_ATOMIC",
		"IBV_QP_ALT_PATH",
		"IBV_QP_MIN_RNR_TIMER",
		"IBV_QP_SQ_PSN",
		"IBV_QP_MAX_DEST_RD_ATOMIC",
		"IBV_QP_PATH_MIG_STATE",
		"IBV_QP_CAP",
		"IBV_QP_DEST_QPN",
		[25] = "IBV_QP_RATE_LIMIT",
	};
	const char *name = names[__builtin_ctz(mask)];

	return name ? name : "an unknown bit";
}

static int check_transition(const struct change *change)
{
	const struct qp *qp = change->qp;
	const char *from = qp_state_name(change->from), *to = qp_state_name(change->to);
	struct transition transition;

	if (device_is_iwarp(&change->context->device)
		    ? !transition_find_iwarp(change->from, change->to, &transition)
		    : !transition_find(qp->type, change->from, change->to, &transition))
		return refuse(
			EINVAL,
			"a QP cannot go from %s to %s; the way is RESET, INIT, RTR, RTS, from any state to RESET, and from INIT or later to ERR",
			from, to);
	if (transition.required & ~change->mask)
		return refuse(EINVAL, "going from %s to %s on %s needs %s; add it to the mask",
			      from, to, qp_type_name(qp->type),
			      mask_name(transition.required & ~change->mask));
	if (change->mask & ~transition.allowed)
		return refuse(EINVAL,
			      "going from %s to %s on %s does not take %s; drop it from the mask",
			      from, to, qp_type_name(qp->type),
			      mask_name(change->mask & ~transition.allowed));
	return 0;
}

static int check_numbers(const struct change *change)
{
	const struct ibv_device_attr *device = &change->context->device.attr;
	const struct ibv_qp_attr *attr = &change->attr;
	const struct {
		uint32_t bit;
		const char *field;
		uint32_t value, most;
	} numbers[] = {
		{ IBV_QP_CUR_STATE, "cur_qp_state", attr->cur_qp_state, IBV_QPS_ERR },
		{ IBV_QP_TIMEOUT, "timeout", attr->timeout, 31 },
		{ IBV_QP_ALT_PATH, "alt_timeout", attr->alt_timeout, 31 },
		{ IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", attr->min_rnr_timer, 31 },
		{ IBV_QP_RETRY_CNT, "retry_cnt", attr->retry_cnt, 7 },
		{ IBV_QP_RNR_RETRY, "rnr_retry", attr->rnr_retry, 7 },
		{ IBV_QP_PATH_MIG_STATE, "path_mig_state", attr->path_mig_state, IBV_MIG_ARMED },
		{ IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attr->max_rd_atomic,
		  (uint32_t)device->max_qp_init_rd_atom },
		{ IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attr->max_dest_rd_atomic,
		  (uint32_t)device->max_qp_rd_atom },
	};

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if ((change->mask & numbers[i].bit) && numbers[i].value > numbers[i].most)
			return refuse(EINVAL, "%s is %u; on %s it goes up to %u", numbers[i].field,
				      numbers[i].value, context_name(change->context),
				      numbers[i].most);
	return 0;
}

/* The kernel would check these against the daemon's rights, or not at all. */
static int check_rights(const struct change *change)
{
	const struct ibv_qp_attr *attr = &change->attr;

	if ((change->mask & IBV_QP_QKEY) && (attr->qkey & QKEY_PRIVILEGED))
		return refuse(EPERM,
			      "qkey 0x%x has bit 31 set, which is for privileged use; clear it",
			      attr->qkey);
	if ((change->mask & IBV_QP_DEST_QPN) && !qp_number_is_ordinary(attr->dest_qp_num))
		return refuse(EINVAL, "dest_qp_num is %u; it must be 2 to 16777215",
			      attr->dest_qp_num);
	if ((change->mask & IBV_QP_ACCESS_FLAGS) && (attr->qp_access_flags & ~(uint32_t)QP_ACCESS))
		return refuse(EINVAL, "qp_access_flags is 0x%x; use IBV_ACCESS_REMOTE_* values",
			      attr->qp_access_flags);
	return 0;
}

static int check_pkey(const struct context *context, uint8_t port, uint16_t count,
		      const char *field, uint16_t index)
{
	/* Its ports have no table of P_Keys. */
	if (device_is_iwarp(&context->device))
		return 0;
	if (index >= count)
		return refuse(EINVAL, "%s is %u; the port has 0 to %d", field, index, count - 1);
	return firewall_check_pkey(policy_of(context), &context->device, port_own(context, port),
				   index);
}

/* These two also turn shown numbers into the device's own. */
static int admit_port_and_path(struct change *change)
{
	struct ibv_qp_attr *attr = &change->attr;
	const uint8_t path_port = attr->ah_attr.port_num;
	struct ibv_port_attr port;
	int r;

	if (!(change->mask & (IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_PATH_MTU | IBV_QP_AV)))
		return 0;
	r = port_query(change->context, change->port, &port);
	if (r >= 0)
		r = port_check_granted(change->context, change->port);
	if (r >= 0 && (change->mask & (IBV_QP_PKEY_INDEX | IBV_QP_PORT)))
		r = check_pkey(change->context, change->port, port.pkey_tbl_len, "pkey_index",
			       change->pkey_index);
	if (r >= 0 && (change->mask & IBV_QP_AV))
		r = path_port == change->port
			    ? path_admit_on_port(change->context, &port, &attr->ah_attr, "ah_attr")
			    : path_admit(change->context, &attr->ah_attr, "ah_attr");
	if (r < 0)
		return r;

	/* The old path's GID index would mean another GID on the new port. */
	if (!(change->mask & IBV_QP_AV) && change->port != change->qp->port &&
	    qp_type_of(change->qp->type)->is_connected && change->from > IBV_QPS_INIT)
		return refuse(EINVAL,
			      "a connected QP needs a new path with a new port; add IBV_QP_AV");
	if ((change->mask & IBV_QP_AV) && path_port != change->port)
		return refuse(EINVAL, "ah_attr.port_num is %u; it must be the QP's port, %u",
			      path_port, change->port);
	if ((change->mask & IBV_QP_PATH_MTU) &&
	    (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > port.active_mtu))
		return refuse(EINVAL,
			      "path_mtu is %u, which port %u of %s cannot carry; IBV_MTU_%u works",
			      attr->path_mtu, change->port, context_name(change->context),
			      128U << port.active_mtu);
	attr->port_num = port_own(change->context, change->port);
	return 0;
}

static int admit_alternate_path(struct change *change)
{
	struct ibv_qp_attr *attr = &change->attr;
	struct ibv_port_attr port;
	int r;

	if (!(change->mask & IBV_QP_ALT_PATH))
		return 0;
	if (attr->alt_ah_attr.port_num != attr->alt_port_num)
		return refuse(EINVAL, "alt_ah_attr.port_num is %u; it must be alt_port_num, %u",
			      attr->alt_ah_attr.port_num, attr->alt_port_num);

	r = port_query(change->context, attr->alt_port_num, &port);
	if (r >= 0)
		r = check_pkey(change->context, attr->alt_port_num, port.pkey_tbl_len,
			       "alt_pkey_index", attr->alt_pkey_index);
	if (r >= 0)
		r = path_admit_on_port(change->context, &port, &attr->alt_ah_attr, "alt_ah_attr");
	attr->alt_port_num = attr->alt_ah_attr.port_num;
	return r;
}

static int admit(struct change *change)
{
	int r = check_transition(change);

	if (r >= 0)
		r = check_numbers(change);
	if (r >= 0)
		r = check_rights(change);
	if (r >= 0)
		r = admit_port_and_path(change);
	return r < 0 ? r : admit_alternate_path(change);
}

static int refuse_change(struct change *change, int error)
{
	int r;

	/* The device may know of an error that we do not. */
	qp_notice_error(change->qp, false);
	change->from = change->qp->state;
	r = check_transition(change);
	if (r < 0)
		return r;
	if (change->mask & IBV_QP_AV)
		return path_refuse(change->context, error, &change->attr.ah_attr, "modify a QP");
	return context_refuse(change->context, error, "modify a QP");
}

static bool sets_path(const struct change *change)
{
	return change->mask & (IBV_QP_AV | IBV_QP_ALT_PATH);
}

static int plan_aim(struct change *change)
{
	const struct ibv_qp_attr *attr = &change->attr;
	struct aim *aim = &change->aim;
	struct ibv_qp_attr now;

	/* The device may have migrated, and then the other path is the one that is replaced. */
	if (aim->n_paths > 1) {
		const int r = qp_query(change->qp, &now);

		if (r < 0)
			return r;
		if (memcmp(&now.ah_attr.grh.dgid, &aim->paths[1].grh.dgid, sizeof(union ibv_gid)) ==
			    0 &&
		    now.ah_attr.grh.sgid_index == aim->paths[1].grh.sgid_index &&
		    now.ah_attr.dlid == aim->paths[1].dlid &&
		    now.ah_attr.port_num == aim->paths[1].port_num)
			aim->paths[0] = aim->paths[1];
	}
	if (change->mask & IBV_QP_DEST_QPN)
		aim->dest_qp_num = attr->dest_qp_num;
	if (change->mask & IBV_QP_AV) {
		aim->paths[0] = attr->ah_attr;
		aim->n_paths = MAX(aim->n_paths, 1);
	}
	if (change->mask & IBV_QP_ALT_PATH) {
		aim->paths[1] = attr->alt_ah_attr;
		aim->alt_pkey_index = attr->alt_pkey_index;
		aim->n_paths = 2;
	}
	return 0;
}

static int take_aim(struct change *change)
{
	struct qp *qp = change->qp;
	int r = plan_aim(change);

	if (r >= 0)
		r = aim_announce(qp, &change->aim);
	if (r >= 0 && !qp->is_aimed)
		r = refuse(
			EPERM,
			"the QP went to ERR while it was being connected, as when its peer connects elsewhere; check dest_qp_num, and reset it");
	return r;
}

static bool leads_nowhere(const struct qp *qp)
{
	return qp->stopped || qp->state == IBV_QPS_RESET;
}

/* After a change that has failed, or has left the QP with no path. */
static void restate_aim(struct qp *qp)
{
	const struct refusal refusal = last_refusal;

	poller_pause(qp->poller);
	if (leads_nowhere(qp))
		qp->aim = (struct aim){};
	if (aim_announce(qp, &qp->aim) < 0 && qp->aim.n_paths > 0) {
		poller_pause(qp->poller);
		qp_break(qp);
	}
	last_refusal = refusal;
}

static int modify(struct change *change)
{
	const struct qp *qp = change->qp;

	return ops_of(&qp->object)->modify_qp(qp->verbs, &change->attr, (int)change->mask);
}

static int reset(struct change *change)
{
	struct qp *qp = change->qp;
	int error;

	qp_begin_leaving(qp);
	qp_leave_srq(qp);
	qp_begin_cleaning(qp);
	error = modify(change);
	qp_end_cleaning(qp);
	if (error == 0) {
		qp->state = IBV_QPS_RESET;
		qp->stopped = false;
		qp_forget_work(qp);
	}
	qp_end_leaving(qp);
	/* Its sends have been given up, so it cannot go on. */
	if (error != 0 && qp->state != IBV_QPS_RESET)
		qp_break(qp);
	return error;
}

/* A poller vets a send with invalidation by the QP's path: see datapath/binding.h. */
static bool needs_pause(const struct change *change)
{
	return change->context->device.has_lax_windows && (change->mask & IBV_QP_AV) &&
	       change->from >= IBV_QPS_RTS;
}

static int advance(struct change *change)
{
	struct qp *qp = change->qp;
	int error;

	if (needs_pause(change))
		poller_pause(qp->poller);
	else
		command_begin(change->context);
	error = modify(change);
	command_end();
	poller_pause(qp->poller);
	if (error != 0)
		return error;
	/* Meanwhile it has failed or, on iWARP, the kernel has connected it. */
	if (qp->state != change->from && change->to != IBV_QPS_ERR)
		return 0;
	qp->state = change->to;
	qp->stopped = change->to == IBV_QPS_ERR;
	return 0;
}

static int apply(struct change *change)
{
	struct qp *qp = change->qp;
	int r;

	/* Verbs ignores the high bits, and programs leave them random. */
	change->attr.rq_psn &= MAX_24_BITS;
	change->attr.sq_psn &= MAX_24_BITS;

	r = change->to == IBV_QPS_RESET ? reset(change) : advance(change);
	if (r != 0)
		return refuse_change(change, r);

	if (change->mask & IBV_QP_STATE)
		qp->requested_state = change->to;
	qp->has_left_srq &= qp->state == IBV_QPS_ERR;
	qp->aim = change->aim;
	qp->port = change->port;
	qp->pkey_index = change->pkey_index;
	if (change->mask & IBV_QP_QKEY)
		qp->qkey = change->attr.qkey;
	if (change->mask & IBV_QP_SQ_PSN)
		qp->sq_psn = change->attr.sq_psn;
	transition_merge(&qp->given, &change->attr, change->mask);
	if (change->to == IBV_QPS_RESET) {
		qp->given = (struct ibv_qp_attr){};
		qp->cm_id = 0;
	}
	if (qp->stopped) {
		backlog_hurry(qp);
		qp_expect_flushes(qp);
	}
	return 0;
}

static bool sends_keep_path(const struct change *change)
{
	const struct qp *qp = change->qp;

	if (change->from < IBV_QPS_RTS)
		return false;
	poller_pause(qp->poller);
	return qp->keeps_path && queue_outstanding(&qp->send) > 0;
}

static int take_step(struct qp *qp, const Vb__ModifyQp__Step *step)
{
	struct change change = {
		.qp = qp, .context = qp->object.context, .mask = step->mask, .aim = qp->aim
	};
	bool is_aim_stale;
	int r;

	if (!qp_attr_from_wire(&change.attr, step->attr))
		return refuse(EINVAL, "an attribute does not fit its field of struct ibv_qp_attr");
	poller_pause(qp->poller);
	change.from = qp->state;
	change.to = change.mask & IBV_QP_STATE ? change.attr.qp_state : qp->state;
	change.port = change.mask & IBV_QP_PORT ? change.attr.port_num : qp->port;
	change.pkey_index =
		change.mask & IBV_QP_PKEY_INDEX ? change.attr.pkey_index : qp->pkey_index;

	r = admit(&change);
	if (r < 0)
		return r;
	r = sets_path(&change) ? take_aim(&change) : 0;
	if (r >= 0 && (change.mask & IBV_QP_AV) && sends_keep_path(&change))
		r = refuse(
			EBUSY,
			"on %s a send with invalidation keeps its path; let the QP's sends complete first",
			context_name(change.context));
	if (r >= 0)
		r = apply(&change);
	is_aim_stale = r < 0 ? sets_path(&change) : qp->aim.n_paths > 0 && leads_nowhere(qp);
	if (is_aim_stale)
		restate_aim(qp);
	return r;
}

static int lock_for_steps(struct qp *qp, const Vb__ModifyQp *request)
{
	const int r = object_lock_write(&qp->object.lock);

	if (r < 0)
		return r;
	for (size_t i = 0; i < request->n_steps; i++) {
		const Vb__ModifyQp__Step *step = request->steps[i];

		/* A step that names no state keeps the one that the QP has. */
		if (step->mask & IBV_QP_STATE ? step->attr->qp_state == IBV_QPS_RESET
					      : qp->requested_state == IBV_QPS_RESET)
			return qp_lock_cqs(qp);
	}
	return 0;
}

int on_modify_qp(struct session *session, struct call *call)
{
	const Vb__ModifyQp *request = call->request->modify_qp;
	uint32_t done = 0;
	struct qp *qp;
	int r;

	r = object_get(session, request->qp, VB__KIND__KIND_QP, &qp);
	if (r < 0)
		return r;
	if (request->n_steps == 0 || request->n_steps > MAX_MODIFY_STEPS)
		return refuse(EINVAL, "a request has 1 to %d steps, not %zu", MAX_MODIFY_STEPS,
			      request->n_steps);
	r = lock_for_steps(qp, request);
	if (r < 0)
		return r;

	while (done < request->n_steps && (r = take_step(qp, request->steps[done])) == 0)
		done++;
	call_answer_value(call, done);
	return r;
}
