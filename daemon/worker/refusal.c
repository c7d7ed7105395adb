/* SPDX-License-Identifier: MIT */
#include "daemon/worker/refusal.h"

#include <stdarg.h>
#include <stdio.h>

static char reason[REASON_MAX_BYTES];

void refusal_set(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
}

const char *refusal_reason(void)
{
	return reason;
}
