/* SPDX-License-Identifier: MIT */
/* Buffers: the client's memory, mapped here at the same address. */
#pragma once

#include "daemon/worker/object.h"
#include "daemon/worker/shared.h"

struct buffer {
	struct object object;
	/* Made first, so that destroying cannot fail. */
	struct remains *remains;
	struct shared memory;
};

/* Whether a range lies in one buffer, or in several adjacent ones. */
bool buffers_cover(const struct session *session, uint64_t address, uint64_t length);

/* Counts a user more, or less, on each buffer of a covered range. */
void buffers_hold(const struct session *session, uint64_t address, uint64_t length);
void buffers_let_go(const struct session *session, uint64_t address, uint64_t length);

/* Unmaps the destroyed buffers that no posted work can reach any more. It may pause servers. */
void buffers_reap(struct session *session);
