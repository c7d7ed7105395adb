/* SPDX-License-Identifier: MIT */
/* Why the request in hand is refused. Only the main thread handles requests. */
#pragma once

#include <errno.h>

#include "base/macro.h"

#define REASON_MAX_BYTES 480

_cold_ _printf_(1, 2) void refusal_set(const char *format, ...);
const char *refusal_reason(void);

/* Sets the reason, and gives -error. The session goes on. */
#define refuse(error, ...)                   \
	__extension__({                      \
		const int error_ = (error);  \
		refusal_set(__VA_ARGS__);    \
		error_ > 0 ? -error_ : -EIO; \
	})

#define refuse_no_memory() refuse(ENOMEM, "the daemon is out of memory; tell its operator")
