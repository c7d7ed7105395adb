/* SPDX-License-Identifier: MIT */
/* Chance, for spreading choices out. It keeps no secret. */
#pragma once

#include <stdint.h>
#include <sys/random.h>

#include "base/clock.h"

/* `limit` is above 0. */
static inline uint32_t random_below(uint32_t limit)
{
	uint64_t value;

	/* It fails only early in a boot. */
	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) != sizeof(value))
		value = clock_now();
	return (uint32_t)(value % limit);
}
