/* SPDX-License-Identifier: MIT */
/* What a client can tell a glutton to take, in one byte. The answer is a uint64_t. */
#pragma once

#include "base/macro.h"

enum helping {
	/* How many more it could start. They stay. */
	TAKE_THREADS = 1,
	/* How many bytes it could map. It gives them back. */
	TAKE_MEMORY,
	TAKE_LOCKED_MEMORY,
};

/* It stops here, so that a missing bound harms nobody. */
#define GLUTTON_MAX_THREADS 200
#define GLUTTON_MAX_MEMORY (8 * GIB)
#define GLUTTON_MAX_LOCKED (128 * MIB)
