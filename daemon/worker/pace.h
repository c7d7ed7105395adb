/* SPDX-License-Identifier: MIT */
/* Holding control requests to the tenant's rate. */
#pragma once

#include "daemon/worker/session.h"

/* Books the request. Returns how many nanoseconds it must wait, or -1 if it is to be refused. */
int64_t pace_request(const struct session *session, const Vb__Request *request);

/* That refusal. */
int pace_refuse(const struct session *session);
