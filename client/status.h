/* SPDX-License-Identifier: MIT */
/* The statuses of work completions. verbsctl does not link libibverbs, which has words for them. */
#pragma once

#include <infiniband/verbs.h>

/* Its name without IBV_WC_, or "unknown". */
const char *status_name(enum ibv_wc_status status);
