/* SPDX-License-Identifier: MIT */
#include "lib/preload/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <verbsd/verbsd.h>

#include "base/lock.h"

int refuse(const char *verb, int error, const char *format, ...)
{
	SHIELD();
	char sentence[1024];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);

	/* One write, and none through the program's own stream. */
	(void)dprintf(STDERR_FILENO, "verbsd: %s: %s\n", verb, sentence);
	errno = error;
	return error;
}

int report(const char *verb, int r)
{
	return r < 0 ? refuse(verb, -r, "%s", vb_last_error()) : 0;
}

int report_change(const char *verb, int r, atomic_int *last)
{
	if (atomic_exchange(last, r) != r)
		return report(verb, r);
	errno = -r;
	return -r;
}
