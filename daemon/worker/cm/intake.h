/* SPDX-License-Identifier: MIT */
/* The session's connection manager, whose events the main thread reads as they come. */
#pragma once

#include "daemon/worker/session/session.h"

/* Gives the session its manager, unless it has one. */
int cm_intake_start(struct session *session);

/* For just before the exit, which may first spend seconds on the session's memory. */
void cm_intake_hang_up(struct session *session);
