/* SPDX-License-Identifier: MIT */
/* Why this thread's request is refused. */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "base/macro.h"

#define REASON_MAX_BYTES 480

struct refusal {
	char reason[REASON_MAX_BYTES];
	/* The configuration key that forbade it, or NULL. */
	const char *limit;
	/* The supervisor need not hear of it: it made it, or good runs meet it too. */
	bool unremarkable;
	/* See refuse_for_now(). */
	bool is_for_now;
};

extern _Thread_local struct refusal last_refusal;

_cold_ _printf_(2, 3) void refusal_set(const char *limit, const char *format, ...);

/* These set the refusal, and give -error. The session goes on. */
#define refuse_by_key(limit, error, ...)         \
	__extension__({                          \
		const int error_ = (error);      \
		refusal_set(limit, __VA_ARGS__); \
		error_ > 0 ? -error_ : -EIO;     \
	})
#define refuse(error, ...) refuse_by_key(NULL, error, __VA_ARGS__)
#define refuse_no_memory() refuse(ENOMEM, "the daemon is out of memory; tell its operator")
