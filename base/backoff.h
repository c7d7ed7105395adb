/* SPDX-License-Identifier: MIT */
/*
 * Waiting for another thread that may need this very core.
 *
 * A waiter spins for a while, and then yields. A yield that returns at once shows that nobody
 * else wants the core, so the next wait may spin long. A slow one shows that somebody does,
 * perhaps the thread being waited for, so the next wait hardly spins at all.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>

#include "base/clock.h"

#define BACKOFF_SPIN_NS (50 * NSEC_PER_USEC)
#define BACKOFF_CROWDED_SPIN_NS (1 * NSEC_PER_USEC)
#define BACKOFF_SLOW_YIELD_NS (3 * NSEC_PER_USEC)
#define BACKOFF_STEPS_PER_CLOCK 16

/* Starts as zeroes. */
struct backoff {
	uint64_t since;
	uint32_t steps;
	bool crowded;
};

/* The wait is over. */
static inline void backoff_reset(struct backoff *backoff)
{
	backoff->steps = 0;
	backoff->since = 0;
}

/* Waits a moment. Returns how long the wait has lasted, or 0 while it is only spinning. */
static inline uint64_t backoff_step(struct backoff *backoff)
{
	uint64_t before, after;

	if (++backoff->steps % BACKOFF_STEPS_PER_CLOCK != 0)
		return 0;

	before = clock_now();
	if (backoff->since == 0)
		backoff->since = before;
	if (before - backoff->since <
	    (backoff->crowded ? BACKOFF_CROWDED_SPIN_NS : BACKOFF_SPIN_NS))
		return 0;

	sched_yield();
	after = clock_now();
	backoff->crowded = after - before > BACKOFF_SLOW_YIELD_NS;
	return after - backoff->since;
}
