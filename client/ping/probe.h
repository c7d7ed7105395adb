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
	bool is_forbidden;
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
int probe_prepare(struct probe *probe, size_t region_size, bool is_target,
		  struct probe_offer *offer);
int probe_connect(struct probe *probe, const struct probe_offer *peer);
void probe_close(struct probe *probe);

const char *probe_device(const struct probe *probe);

/* A write from the region, or a read into the second one, at the same offset at both ends. */
int probe_post(struct probe *probe, enum ibv_wr_opcode opcode, size_t offset, size_t size);
/* Waits for at least one completion, and adds how many came to `*completed`. */
int probe_wait(struct probe *probe, uint64_t *completed);
