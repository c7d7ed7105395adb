/* SPDX-License-Identifier: MIT */
/* An admin's requests about faults. They return as those of pending.h do. */
#pragma once

#include "daemon/supervisor/session/health_check.h"

struct pending;

/* Part of struct pending: a change that waits for the workers, and what to answer then. */
struct fault_request {
	struct health_check_waiter waiter;
	/* Of the fault that was set, or else 0. */
	uint64_t id;
	uint32_t n_cleared;
};

int fault_request_set(struct pending *pending, const Vb__Fault *fault);
int fault_request_clear(struct pending *pending, const Vb__Fault *pattern);
int fault_request_list(const struct pending *pending);
