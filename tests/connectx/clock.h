/* SPDX-License-Identifier: MIT */
/* The device's clock. It counts the nanoseconds of CLOCK_REALTIME, and moves only with each CQE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CLOCK_KHZ 1000000
/* Where in its page the clock is. */
#define CLOCK_OFFSET 128

/* Whether this offset in the device's file is of the clock, or of what converts its counts. */
bool clock_is_at(off_t offset);
/* One page has both. It returns as mmap() does. */
void *clock_map(void);

uint64_t clock_tick(void);
