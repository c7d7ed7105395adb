/* SPDX-License-Identifier: MIT */
/* Event channels and identifiers. What can change in them is under the session's `control`. */
#pragma once

#include <verbsd/cm.h>

#include "lib/verbs/event_pipe.h"
#include "lib/verbs/qp.h"

/* A stable block. Its owner and each thread that waits on it have a reference. */
struct vbi_cm_channel {
	struct object object;
	struct event_pipe events;
	struct list ids;
};

/* The arguments with which to move a QP to one state. */
struct cm_step {
	/* 0 if the step is not known. */
	int mask;
	struct ibv_qp_attr attr;
};

/* A stable block. Its channel and each caller of vbi_cm_find_id() have a reference. */
struct vbi_cm_id {
	struct object object;
	uint64_t tag;
	bool is_datagram;
	/* How many events have been given out for it. */
	uint32_t events;
	/* It has had its event from vbi_cm_take_farewell(). */
	bool has_had_farewell;
	struct cm_route route;
	/* By state. The last event brought them, which saves a request for each. */
	struct cm_step steps[IBV_QPS_RTS + 1];
	/* Its memberships of multicast groups: see group.h. */
	struct list groups;
	/* A tree of those that the worker has, by its numbers. */
	void *joined;
};

extern const struct object_type cm_channel_object_type, cm_id_object_type;

/* A channel that has no pipe yet, or an identifier. Neither has a handle. NULL after fail(). */
struct vbi_cm_channel *cm_channel_new(struct vb_session *session);
struct vbi_cm_id *cm_id_new(struct vbi_cm_channel *channel);

/* As object_destroy(), but an ended session has nothing left to destroy, so that succeeds. */
int cm_object_destroy(struct object *object);

/*
 * Makes a call that may change the identifier. If the answer is a route, the identifier takes it.
 * Call it under `control`, if the caller goes on to change the identifier itself.
 */
int cm_id_call(struct vbi_cm_id *id, struct call *call);

/* Keeps a route that the worker has sent. Call it under `control`. */
int cm_id_keep_route(struct vbi_cm_id *id, const Vb__CmRoute *route);

/* On iWARP the kernel moves a QP to RTS as it connects. `handle` may be 0. Under `control`. */
static inline void cm_note_ready_qp(struct vb_session *session, uint32_t handle)
{
	struct vb_qp *qp = object_lookup(session, handle, &qp_object_type);

	if (qp)
		qp->state = IBV_QPS_RTS;
}

static inline int cm_fail_family(const union cm_address *address)
{
	return fail(EINVAL, "an address has the family %d; use AF_INET, AF_INET6 or AF_IB",
		    address->any.sa_family);
}
