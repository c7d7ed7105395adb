/* SPDX-License-Identifier: MIT */
/* Time, which is monotonic and in nanoseconds unless it says otherwise. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)
#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NSEC_PER_SEC + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Good to a scheduler tick, and several times cheaper. */
static inline uint64_t clock_coarse(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE);
}

/* Microseconds since 1970. */
static inline uint64_t clock_date_usec(void)
{
	return clock_read(CLOCK_REALTIME) / NSEC_PER_USEC;
}

static inline struct timeval timeval_from_usec(uint64_t usec)
{
	return (struct timeval){ (time_t)(usec / USEC_PER_SEC),
				 (suseconds_t)(usec % USEC_PER_SEC) };
}
