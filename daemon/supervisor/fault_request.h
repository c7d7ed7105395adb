/* SPDX-License-Identifier: MIT */
/* An admin's requests about faults. They return as those of errand.h do. */
#pragma once

#include "daemon/supervisor/checkup.h"

struct errand;

/* Part of an errand: a change that waits for the workers, and what to answer then. */
struct fault_request {
	struct checkup_waiter waiter;
	/* Of the fault that was set, or else 0. */
	uint64_t id;
	uint32_t n_cleared;
};

int fault_request_set(struct errand *errand, const Vb__Fault *fault);
int fault_request_clear(struct errand *errand, const Vb__Fault *pattern);
int fault_request_list(const struct errand *errand);
