/* SPDX-License-Identifier: MIT */
/* The daemon itself: what it may do, and what the operator should put right. */
#pragma once

#include "daemon/supervisor/supervisor.h"

void status_log_warnings(const struct supervisor *supervisor);

/* Answers an admin without waiting, and returns as frame_send() does. */
int status_send(const struct supervisor *supervisor, int connection);
