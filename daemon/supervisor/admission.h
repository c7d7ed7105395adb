/* SPDX-License-Identifier: MIT */
/* Who gets a session, and in which order. */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/supervisor.h"

/* Its data is the supervisor. */
extern const struct service client_service;

int admission_open(struct supervisor *supervisor);

/* Tells those who still wait for a worker why they get none. */
void admission_close(struct supervisor *supervisor, const char *reason);

/* What a user who is in no tenant is told. */
void admission_explain_denial(struct reason *reason, uid_t uid);
