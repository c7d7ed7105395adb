/* SPDX-License-Identifier: MIT */
/* Making and ending a connection between two identifiers. */
#pragma once

#include "daemon/worker/cm/id.h"

/* How to move the identifier's QP to `state`, in the tenant's numbers. */
int cm_qp_step(const struct cm_id *id, struct call *call, enum ibv_qp_state state,
	       Vb__CmQpStep **step);

/*
 * On iWARP the kernel moves a QP to RTS as it connects. Call this before the client can learn of
 * the connection. Returns the QP's handle, or 0 if nothing has moved.
 */
uint32_t cm_follow_qp(const struct cm_id *id);

/* Whether the handle names an identifier that has a connection to end. */
bool cm_id_is_connected(const struct session *session, uint32_t handle);

handler_fn on_connect_cm_id, on_accept_cm_id, on_reject_cm_id, on_disconnect_cm_id, on_notify_cm_id,
	on_query_cm_qp_step;
