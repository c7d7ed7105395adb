/* SPDX-License-Identifier: MIT */
/*
 * A tenant's rates, shared by its workers. Each is a clock: to spend is to book the next stretch of
 * its time, and wait for that stretch to start. So sessions take turns in the order that they ask.
 */
#pragma once

#include "proto/link.h"

struct rates {
	struct rate_clocks *clocks;
	/* They change only while the servers are paused. */
	uint64_t per_second[RATE_COUNT];
};

/*
 * Books `amount`, and returns the time from which it may be spent, which is `now` or later. If that
 * would be after `deadline`, it books nothing and returns 0.
 */
uint64_t rate_book(const struct rates *rates, Vb__Rate rate, uint64_t amount, uint64_t now,
		   uint64_t deadline);
