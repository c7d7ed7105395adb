/* SPDX-License-Identifier: MIT */
#include "daemon/worker/rate.h"

#include "base/macro.h"

/* Over a century, and far from overflowing. */
#define END_OF_TIME (UINT64_C(1) << 62)

uint64_t rate_book(const struct rates *rates, Vb__Rate rate, uint64_t amount, uint64_t now,
		   uint64_t deadline)
{
	const double exact =
		(double)amount * (double)NSEC_PER_SEC / (double)rates->per_second[rate];
	const uint64_t stretch = (uint64_t)MIN(exact, (double)END_OF_TIME);
	const uint64_t earliest = now - MIN(now, RATE_BURST_NS);
	_Atomic uint64_t *clock = &rates->clocks->spent_until[rate];
	uint64_t seen = atomic_load(clock), start;

	do {
		start = MIN(MAX(seen, earliest), END_OF_TIME);
		if (start > deadline)
			return 0;
	} while (!atomic_compare_exchange_weak(clock, &seen, start + stretch));
	return MAX(start, now);
}
