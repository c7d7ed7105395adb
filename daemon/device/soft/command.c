/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/command.h"

#include "base/clock.h"

/* Long enough for the worker to serve others meanwhile, and short enough for a suite of tests. */
#define COMMAND_NS (2 * NSEC_PER_MSEC)

void soft_command_wait(struct ibv_context *context)
{
	const int error = errno;

	if (SOFT_HAS_HABIT(context, SLOW_COMMANDS))
		nanosleep(&(struct timespec){ .tv_nsec = COMMAND_NS / 2 }, NULL);
	errno = error;
}
