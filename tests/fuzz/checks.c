/* SPDX-License-Identifier: MIT */
/* What the raw client calls, for a process that neither Check nor libverbsd is part of. */
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "tests/fuzz/fuzz.h"
#include "tests/harness/expect.h"
#include "tests/harness/raw.h"

void _mark_point(_unused_ const char *file, _unused_ int line)
{
}

_printf_(4, 5) void _ck_assert_failed(const char *file, int line, const char *expr, const char *msg,
				      ...)
{
	char text[1024] = "";
	va_list arguments;

	va_start(arguments, msg);
	if (msg)
		vsnprintf(text, sizeof(text), msg, arguments);
	va_end(arguments);
	fuzz_fail(file, line, "%s", msg ? text : expr);
}

void patience_wait(struct patience *patience, const char *awaited)
{
	if (patience->rounds++ == 0)
		patience->deadline = clock_now() + RAW_PATIENCE_MS * NSEC_PER_MSEC;
	REQUIRE(clock_now() < patience->deadline, "waited in vain for %s", awaited);
	nanosleep(&(struct timespec){ .tv_nsec = 100 * NSEC_PER_USEC }, NULL);
}
