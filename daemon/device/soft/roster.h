/* SPDX-License-Identifier: MIT */
/*
 * A block's roster: the blocks of other processes that have QPs in multicast groups.
 *
 * A datagram must reach each QP that was attached before it was posted. So it waits for a roster
 * that was asked for after that, which then serves all the datagrams that were posted meanwhile.
 */
#pragma once

#include "daemon/device/soft/qp.h"
#include "proto/fabric.h"

struct soft_roster {
	/* The numbers of the last question to the fabric, and of the last that it has answered. */
	uint64_t asked, answered;
	/* It runs while QPs wait for the answer. After that, they make do with the last one. */
	struct soft_timer patience;
	struct list waiters;
	size_t count;
	struct soft_listener {
		uint32_t block;
		uint64_t filter;
	} * listeners;
};

void soft_roster_init(struct soft_roster *roster);

/* What a datagram that is posted now must pass to soft_roster_is_ready(). */
static inline uint64_t soft_roster_ticket(const struct soft_roster *roster)
{
	return roster->asked + 1;
}

/* Whether the roster of the QP's block is new enough. If not, the QP is run again in time. */
bool soft_roster_is_ready(struct soft_qp *qp, uint64_t ticket);

/* The first block from `block` on that may have members of the group, or else FABRIC_BLOCKS. */
uint32_t soft_roster_next(const struct soft_roster *roster, uint32_t block,
			  const union ibv_gid *group);

/* Takes the fabric's answer. NULL says that the answer may have been lost. */
void soft_roster_take(struct soft_roster *roster, const Vb__Fabric__Roster *answer);
