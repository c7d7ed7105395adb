/* SPDX-License-Identifier: MIT */
/* The session's connection manager, whose events the main thread reads as they come. */
#pragma once

#include "daemon/worker/session/session.h"

/* Gives the session its manager, unless it has one. */
int cm_intake_start(struct session *session);

/* For just before the exit, which may first spend seconds on the session's memory. */
void cm_intake_hang_up(struct session *session);

struct cm_id;

/* Ends a resolution with an event of this type. It tells the last refusal, which gave `error`. */
void cm_intake_post_refusal(struct cm_id *id, Vb__CmEventType type, int error);
