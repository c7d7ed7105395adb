/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/roster.h"

#include "base/clock.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/circuit.h"
#include "daemon/device/soft/group.h"
#include "daemon/device/soft/requester.h"

/* Longer than the supervisor takes to restart. */
#define PATIENCE_NS (2 * NSEC_PER_SEC)

static void run_waiters(struct soft_roster *roster)
{
	struct list waiting;

	soft_timer_stop(&roster->patience);
	list_init(&waiting);
	list_move_all(&waiting, &roster->waiters);
	/* One QP's datagram may fail another, which then leaves the list. */
	while (!list_is_empty(&waiting)) {
		struct soft_qp *qp =
			container_of(waiting.next, struct soft_qp, requester.in_waiters);

		list_remove(&qp->requester.in_waiters);
		soft_requester_run(qp);
	}
}

static void on_patience_over(struct soft_timer *timer)
{
	run_waiters(container_of(timer, struct soft_roster, patience));
}

void soft_roster_init(struct soft_roster *roster)
{
	*roster = (struct soft_roster){ .patience.expire = on_patience_over };
	list_init(&roster->patience.in_timers);
	list_init(&roster->waiters);
}

bool soft_roster_is_ready(struct soft_qp *qp, uint64_t ticket)
{
	struct soft_roster *roster = &qp->block->roster;

	if (roster->answered >= ticket)
		return true;
	if (roster->answered == roster->asked &&
	    soft_block_ask_roster(qp->block, roster->asked + 1) == 0) {
		roster->asked++;
		soft_timer_start(&roster->patience, PATIENCE_NS);
	}
	if (!soft_timer_runs(&roster->patience))
		return true;

	soft_timer_stop(&qp->requester.timer);
	soft_circuit_leave(qp);
	list_append(&roster->waiters, &qp->requester.in_waiters);
	return false;
}

uint32_t soft_roster_next(const struct soft_roster *roster, uint32_t block,
			  const union ibv_gid *group)
{
	const uint64_t bit = soft_group_bit(group);
	size_t low = 0, high = roster->count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (roster->listeners[middle].block < block)
			low = middle + 1;
		else
			high = middle;
	}
	while (low < roster->count && !(roster->listeners[low].filter & bit))
		low++;
	return low < roster->count ? MIN(roster->listeners[low].block, FABRIC_BLOCKS)
				   : FABRIC_BLOCKS;
}

/* Without memory, the last roster stays. */
static void replace_listeners(struct soft_roster *roster, const Vb__Fabric__Roster *answer)
{
	const size_t count = MIN(answer->n_blocks, answer->n_filters);
	struct soft_listener *listeners = calloc(count + 1, sizeof(*listeners));

	if (!listeners)
		return;
	for (size_t i = 0; i < count; i++)
		listeners[i] = (struct soft_listener){ answer->blocks[i], answer->filters[i] };
	free(roster->listeners);
	roster->listeners = listeners;
	roster->count = count;
}

void soft_roster_take(struct soft_roster *roster, const Vb__Fabric__Roster *answer)
{
	/* After a restart, the fabric may answer a question twice. */
	if (answer && answer->serial != roster->asked)
		return;
	if (answer)
		replace_listeners(roster, answer);
	roster->answered = roster->asked;
	run_waiters(roster);
}
