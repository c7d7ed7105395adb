/* SPDX-License-Identifier: MIT */
/*
 * A command is a verb that may take long: on a NIC it waits for the firmware, and perhaps for a
 * neighbour's answer. Nothing else should wait with it.
 *
 * So the pollers go on during a command, and so do other requests if this one overlaps. Afterwards
 * no poller is paused, and only the objects that the request has locked are as it left them.
 */
#pragma once

#include "daemon/worker/session/context.h"

/* For a context that is lost it does nothing, since context_lose() needs its pause. */
void command_begin(const struct context *context);
/* It keeps errno. */
void command_end(void);

/* Makes the call as a command, and gives its result. The arguments may read only what is locked. */
#define COMMAND(context, call)            \
	__extension__({                   \
		__typeof__(call) result_; \
                                          \
		command_begin(context);   \
		result_ = (call);         \
		command_end();            \
		result_;                  \
	})
