/* SPDX-License-Identifier: MIT */
/* The traffic of a ping. Calls return an exit status, and have told why if it is not 0. */
#pragma once

#include "client/ping/probe.h"

struct plan {
	size_t latency_size, bandwidth_size;
	uint64_t count;
};

/* From the post to the completion. */
struct latency {
	uint64_t min_ns, median_ns, p99_ns, max_ns;
};

struct measurement {
	struct latency write, read;
	uint64_t bytes_per_second;
	uint64_t checked_bytes;
};

size_t plan_region_size(const struct plan *plan);

/* Runs on the initiator. It leaves the target's region as measure_check_target() expects it. */
int measure(struct probe *probe, const struct plan *plan, struct measurement *measurement);
int measure_check_target(const struct probe *probe);

/* All of it, between two probes that this process has opened. */
int measure_locally(struct probe *initiator, struct probe *target, const struct plan *plan,
		    struct measurement *measurement);
