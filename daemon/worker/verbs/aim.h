/* SPDX-License-Identifier: MIT */
/*
 * Telling the supervisor where each RC and UC QP is aimed: see Aim in link.proto. It sees the QPs
 * of all sessions, and keeps strangers out of each other's connections.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "daemon/worker/datapath/qp.h"
#include "proto/link.h"

/* For a QP that the device has just made. No poller is paused. */
int aim_note_created(const struct qp *qp);

/*
 * Asks to aim the QP so, and returns when no stranger is aimed at it. It makes commands. Any QP of
 * the session may have been stopped by then, this one too.
 */
int aim_announce(struct qp *qp, const struct aim *aim);

/* The connection manager has ended its connection. */
void aim_note_disconnected(const struct qp *qp);
void aim_note_destroyed(const struct qp *qp);

/* Obeys a Stop. It may leave pollers paused. */
void aim_stop(struct session *session, const Vb__Link__QpName *name);
