/* SPDX-License-Identifier: MIT */
/* An event channel: a queue of events, and a pipe that tells the client whether it is empty. */
#pragma once

#include "daemon/device/provider/cm.h"
#include "daemon/worker/session/call.h"

/* An event that the client has not taken. */
struct waiting_event {
	struct list in_channel, in_id;
	/* For a connection request, the listener. */
	struct cm_id *id;
	struct cm_event event;
	/* Of a connection request: the route of the identifier that it brings. Else NULL. */
	struct cm_route *route;
	/* Of PostCmEvent. */
	uint64_t argument;
	/* Why the worker has made an error of it, or NULL. */
	char *reason;
};

struct cm_channel {
	struct object object;
	/* Both are -1 while it has no client. */
	int reading_end, writing_end;
	/* Of struct waiting_event, the oldest first. */
	struct list events;
};

extern const struct object_type cm_channel_type;

/* It takes the two descriptors of CreateCmChannel out of `fds`. */
int cm_channel_new(struct session *session, int *fds, struct cm_channel **channel);

/* Gives those descriptors to the channel that a handle names, which an earlier client has left. */
int cm_channel_renew(const struct session *session, uint32_t handle, int *fds);

void cm_channel_append(struct cm_channel *channel, struct waiting_event *waiting);

/* Call it after events have left the list. It empties the pipe if none is left. */
void cm_channel_settle(const struct cm_channel *channel);

/* Whether the handle names an event channel in which an event waits. */
bool cm_channel_has_event(const struct session *session, uint32_t handle);
