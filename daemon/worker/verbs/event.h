/* SPDX-License-Identifier: MIT */
/* Asynchronous events, from the device to the client. */
#pragma once

#include "daemon/worker/session/call.h"
#include "daemon/worker/session/context.h"

struct qp;

/* Starts listening to the device. */
int events_start(struct context *context);

/* That of the context or completion channel with this handle, or NULL. */
struct outbox *events_find_outbox(const struct session *session, uint32_t owner);

/* Passes on what the device has raised so far. It may leave pollers paused. */
void events_forward_waiting(struct context *context);

/* For before an event, which must not overtake the QP's completions. It leaves a poller paused. */
void events_drain_qp(const struct qp *qp);

handler_fn on_sift_events;
