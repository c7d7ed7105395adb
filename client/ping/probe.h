/* SPDX-License-Identifier: MIT */
/*
 * One end of a ping: a session with an RC QP and a registered region. The initiator writes into
 * the target's region and reads it back, so a target has nothing to do while traffic flows.
 *
 * Calls return an exit status, and have told why if it is not 0.
 */
#pragma once

#include <stdbool.h>
#include <verbsd/verbsd.h>

#include "base/backoff.h"
#include "base/macro.h"

#define PROBE_MAX_REGION (64 * MIB)
#define PROBE_MAX_DEPTH 16

/* Starts as zeroes. */
struct probe {
	struct vb_session *session;
	struct vb_context *context;
	struct vb_cq *cq;
	struct vb_qp *qp;
	struct vb_mr *mr;
	/* An initiator has a second region after this one, to read into. */
	uint8_t *region;
	size_t region_size;
	uint64_t remote_address;
	uint32_t remote_key;
	struct backoff backoff;
	/* The tenant's configuration kept probe_connect() from the peer. */
	bool is_refused;
};

/* What one end tells the other. It is the same on every machine. */
struct probe_offer {
	struct vb_endpoint endpoint;
	__be64 address;
	__be32 key;
	__be32 region_size;
};

/* A NULL `device` is the default one. Close the probe whether or not these succeed. */
int probe_open(struct probe *probe, const char *device);
/* `offer` is NULL if the ends meet by address. */
int probe_prepare(struct probe *probe, size_t region_size, bool is_target,
		  struct probe_offer *offer);
int probe_connect(struct probe *probe, const struct probe_offer *peer);
void probe_close(struct probe *probe);

/* For the size that an initiator asks of a target. */
int probe_check_region(uint32_t size);

const char *probe_device(const struct probe *probe);

/* The traffic */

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
