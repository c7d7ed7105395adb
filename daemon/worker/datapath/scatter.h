/* SPDX-License-Identifier: MIT */
/* The check of a request's SGEs against the session's keys. */
#pragma once

#include "daemon/worker/datapath/queue.h"

struct scatter {
	int count;
	uint64_t length;
	bool valid;
};

/*
 * Gives the SGEs the device's keys, drops the empty ones, and notes in `work` what must stay
 * mapped. Each must lie in an MR of the queue's PD.
 */
static inline struct scatter check_sges(const struct queue *queue, struct ibv_sge *sges,
					uint32_t count, bool writes, struct work *work)
{
	const struct key_table *keys = &queue->owner->context->keys;
	struct scatter scatter = { .valid = true };

	for (uint32_t i = 0; i < count; i++) {
		const struct ibv_sge sge = sges[i];
		const struct key *key;

		if (sge.length == 0)
			continue;
		scatter.length += sge.length;

		key = keys_find(keys, sge.lkey);
		if (unlikely(!key || key->root != queue->root || (writes && !key->writable) ||
			     !range_within(sge.addr, sge.length, key->address, key->length))) {
			scatter.valid = false;
			continue;
		}

		sges[scatter.count++] = (struct ibv_sge){ sge.addr, sge.length, key->device_lkey };
		if (writes || key->under_implicit) {
			work->low = MIN(work->low, sge.addr);
			work->high = MAX(work->high, sge.addr + sge.length);
		}
	}
	return scatter;
}
