/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/command.h"

#include "daemon/worker/core/baton.h"
#include "daemon/worker/datapath/poller.h"

void command_begin(const struct context *context)
{
	if (context->is_lost)
		return;
	pollers_resume(context->object.session);
	if (request_overlaps())
		baton_put_down();
}

void command_end(void)
{
	baton_pick_up();
}
