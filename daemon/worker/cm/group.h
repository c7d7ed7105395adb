/* SPDX-License-Identifier: MIT */
/* The multicast groups that identifiers have joined. */
#pragma once

#include "daemon/worker/cm/id.h"

handler_fn on_join_cm_group, on_leave_cm_group;

/* Whether the request would leave a group. */
bool cm_group_would_leave(const struct session *session, const Vb__LeaveCmGroup *request);

/* If the event is a membership's, this makes the answer name it, and counts the event as taken. */
void cm_group_hand_out(const struct cm_id *id, const struct cm_event *event, Vb__CmEvent *answer);

/*
 * The manager's identifier has gone, and its memberships with it. The client must still leave them.
 * With a `reason`, it gets MULTICAST_ERROR for each.
 */
void cm_groups_lose(struct cm_id *id, const char *reason);

/* Does that to the memberships that the policy forbids. */
void cm_groups_review(struct cm_id *id);

/* For an identifier that the manager no longer has. */
void cm_groups_free(struct cm_id *id);
