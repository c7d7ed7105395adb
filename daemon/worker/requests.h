/* SPDX-License-Identifier: MIT */
/* What a client may ask, and how often. */
#pragma once

#include "daemon/worker/session/call.h"

/* Books the request. Returns how many nanoseconds it must wait, or -1 if it is to be refused. */
int64_t request_rate_book(const struct session *session, const Vb__Request *request);

/* That refusal. */
int request_rate_refuse(const struct session *session);

/*
 * Checks the request against the table, runs its handler, and leaves the reply in `call`. Returns
 * false if it has done nothing, and is to be tried again when another request has ended.
 */
bool request_dispatch(struct session *session, struct call *call);
