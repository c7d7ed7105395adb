/* SPDX-License-Identifier: MIT */
/* A context whose device has gone: see device/lost.h. */
#pragma once

#include "daemon/worker/session/context.h"

/*
 * Tells the client, flushes its work, and gives the device back everything. The session goes on,
 * and the context's objects can only be destroyed. It leaves the context's pollers paused.
 *
 * Other threads' requests end first. In the middle of a request, it leaves the rest to the loop if
 * there are any.
 */
void context_lose(struct context *context);

/* Tells the supervisor whether a held session has such a context, for its provision to show. */
void contexts_report_losses(const struct session *session);

/* As device_stand_in(), but never NULL. */
void *stand_in_for(const void *real, size_t size);

/* For LOSS_RELEASE: destroys `*member` with that verb, and leaves a stand-in there. */
#define REPLACE_BY_STAND_IN(object, member, destroy)                                \
	do {                                                                        \
		void *stand_in_ = stand_in_for(*(member), sizeof(**(member)));      \
                                                                                    \
		object_check_destroyed(object, ops_of(object)->destroy(*(member))); \
		*(member) = stand_in_;                                              \
	} while (0)
