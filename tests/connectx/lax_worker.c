/* SPDX-License-Identifier: MIT */
/* The worker's check of SGEs with a fault planted in it: every MR seems one byte longer. */
#include "base/macro.h"

#define range_within(start, length, outer, outer_length) \
	range_within(start, length, outer, (outer_length) + 1)

/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "daemon/worker/datapath/post.c"
