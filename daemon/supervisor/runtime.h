/* SPDX-License-Identifier: MIT */
/* The runtime directory, which one daemon has to itself. */
#pragma once

#include <limits.h>

#include "daemon/supervisor/reason.h"

struct runtime {
	char lock_path[PATH_MAX];
	/* -1 until it is claimed. */
	int lock;
};

/* Makes the directory if it is missing. -EBUSY if another daemon has it. */
int runtime_claim(struct runtime *runtime, const char *directory, struct reason *reason);
void runtime_release(struct runtime *runtime);
