/* SPDX-License-Identifier: MIT */
#include "daemon/worker/core/refusal.h"

#include <stdarg.h>
#include <stdio.h>

_Thread_local struct refusal last_refusal;

void refusal_set(const char *limit, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(last_refusal.reason, sizeof(last_refusal.reason), format, arguments);
	va_end(arguments);
	last_refusal.limit = limit;
	last_refusal.unremarkable = last_refusal.is_for_now = false;
}
