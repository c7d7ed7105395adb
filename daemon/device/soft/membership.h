/* SPDX-License-Identifier: MIT */
/*
 * An identifier's memberships of multicast groups. As on RoCE, joining only tells the program the
 * way to the group. What a QP receives depends on the groups that it is attached to.
 */
#pragma once

#include "daemon/device/soft/identifier.h"

/* As `join` and `leave` of struct cm_ops. */
int soft_membership_join(struct soft_id *id, const union cm_address *address, uint64_t owner,
			 uint32_t *number);
int soft_membership_leave(uint32_t number);

void soft_memberships_leave_all(struct soft_id *id);

/* Adds to a membership's MULTICAST_JOIN. */
void soft_membership_describe(const struct soft_id_event *joined, struct cm_event *event);
