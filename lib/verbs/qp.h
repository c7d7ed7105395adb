/* SPDX-License-Identifier: MIT */
/* Queue pairs. */
#pragma once

#include "lib/verbs/port.h"
#include "lib/verbs/queue.h"

/*
 * For the connections that the library makes. Soft-RoCE takes 7 retries to mean for ever, and would
 * never report a dead peer.
 */
#define QP_RETRIES 6
#define QP_RNR_RETRY_FOR_EVER 7
#define QP_MAX_RD_ATOMIC 16

struct vb_qp {
	struct object object;
	struct allocation memory;
	struct vb_pd *pd;
	struct vb_qp_attr attr;
	uint32_t number;
	/* Of its type, where a post finds it with no look-up. */
	bool is_datagram;

	struct submitter *submitter;
	/* As last set: the device may have moved on to ERR. */
	_Atomic enum ibv_qp_state state;
	struct send_queue send;
	/* Zeroes with an SRQ. */
	struct recv_queue recv;
	struct list in_senders, in_receivers;
	/* Other QPs change those links, so only a guard would make them safe to ask. */
	bool has_joined_cqs;
	/* What it was dialled or accepted with since its last RESET. That may have been freed. */
	const struct vb_connection *_Atomic connection;

	/* For the rest. It is locked over a change, so both sides see changes in one order. */
	struct guard changing;
	/* What vb_qp_endpoint() tells a peer. `route.port` is 0 until it has. */
	struct route route;
	uint32_t psn, qkey;
};

extern const struct object_type qp_object_type;

struct qp_step {
	struct ibv_qp_attr attr;
	int mask;
};

/* Under `changing`: makes the changes in one call, until one is refused. RESET needs more. */
int qp_modify_steps(struct vb_qp *qp, const struct qp_step *steps, size_t count);

/* Moves a QP to ERR. By handle, because another thread may be destroying it. */
void qp_move_to_error(struct vb_session *session, uint32_t handle);
