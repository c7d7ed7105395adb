/* SPDX-License-Identifier: MIT */
/* What the supervisor asks of a running session. */
#pragma once

#include "daemon/worker/session/session.h"
#include "proto/link.h"

/*
 * Obeys the Policy, Stop, Describe or Check in `frame`, which it may take. It may leave pollers
 * paused, and does not return from a Check while one of the worker's threads is stuck.
 */
void order_obey(struct session *session, struct frame *frame);

/* Whether it goes through all the objects, so that no request may be running. */
bool order_needs_quiet(const Vb__Link__ToWorker *order);
