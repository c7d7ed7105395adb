/* SPDX-License-Identifier: MIT */
/* The multicast groups that QPs are attached to. */
#pragma once

#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/session/call.h"

handler_fn on_attach_mcast, on_detach_mcast;

/* Whether the request would detach a QP from a group. */
bool multicast_would_detach(const struct session *session, const Vb__DetachMcast *request);

/* Whether the object is a QP that cannot be destroyed, because it is attached to a group. */
bool multicast_keeps(const struct object *object);
int multicast_refuse_busy(const struct object *object);

/* Detaches the QP from all its groups. The device would not destroy it otherwise. */
void multicast_release(struct qp *qp);

/* Detaches the QP from the groups that the policy forbids, and returns the last such refusal. */
int multicast_review(struct qp *qp);
