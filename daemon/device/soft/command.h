/* SPDX-License-Identifier: MIT */
/* The time that a NIC's firmware would take over a verb: the habit SLOW_COMMANDS. */
#pragma once

#include "base/cleanup.h"
#include "daemon/device/soft/context.h"

/* Waits for half of that time, without the lock, and keeps errno. */
void soft_command_wait(struct ibv_context *context);

static inline struct ibv_context *soft_command_begin(struct ibv_context *context)
{
	soft_command_wait(context);
	return context;
}

static inline void soft_command_end(struct ibv_context *const *context)
{
	soft_command_wait(*context);
}

/* It comes first in a verb, which then takes effect half-way through the command. */
#define SOFT_COMMAND(context)                                                     \
	_cleanup_(soft_command_end) _unused_ struct ibv_context *const command_ = \
		soft_command_begin(context)
