/* SPDX-License-Identifier: MIT */
#include "daemon/worker/policy/cm_quota.h"

#include "base/ration.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/core/receipt.h"
#include "daemon/worker/core/refusal.h"

static struct cm_counts *counts;
static struct amounts receipt;
/* Those that had to be queued when the quota was full. */
static uint64_t uncharged_events;

/* Of what is reported to the supervisor, and of what it refuses. */
static struct ration reports, refusals;
/* In a flood, the supervisor is not asked until then, or until the session makes room itself. */
static uint64_t quiet_until;

void cm_quota_start(struct cm_counts *shared)
{
	counts = shared;
}

void cm_quota_review(void)
{
	quiet_until = 0;
}

static int charge_unasked(const struct amounts *cost)
{
	int r;

	if (clock_coarse() < quiet_until) {
		r = refuse(EDQUOT, "the tenant's quotas were full a moment ago");
		last_refusal.unremarkable = true;
		return r;
	}
	r = receipt_charge(&receipt, cost);
	if (r < 0 && !ration_take(&refusals))
		quiet_until = clock_coarse() + NSEC_PER_SEC;
	return r;
}

int cm_quota_add_request(void)
{
	const int r =
		charge_unasked(AMOUNTS([VB__RESOURCE__CM_REQUESTS] = 1, [VB__RESOURCE__CM_IDS] = 1,
				       [VB__RESOURCE__CM_EVENTS] = uncharged_events + 1));

	if (r < 0)
		return r;
	uncharged_events = 0;
	/* As surplus, this pays for the event that the caller adds. */
	receipt_reduce(&receipt, VB__RESOURCE__CM_EVENTS, 1);
	receipts_settle();
	return 0;
}

void cm_quota_yield_id(void)
{
	receipt_reduce(&receipt, VB__RESOURCE__CM_IDS, 1);
}

void cm_quota_remove_request(void)
{
	receipt_reduce(&receipt, VB__RESOURCE__CM_REQUESTS, 1);
	quiet_until = 0;
}

void cm_quota_note_rejection(void)
{
	counts->rejected++;
	if (!last_refusal.unremarkable && ration_take(&reports))
		link_report_loss(last_refusal.limit, "a connection request was rejected: %s",
				 last_refusal.reason);
}

int cm_quota_check_events(void)
{
	const int r =
		receipt_charge(&receipt, AMOUNTS([VB__RESOURCE__CM_EVENTS] = uncharged_events + 1));

	if (r < 0)
		return r;
	uncharged_events = 0;
	receipt_reduce(&receipt, VB__RESOURCE__CM_EVENTS, 1);
	return 0;
}

void cm_quota_add_event(void)
{
	if (uncharged_events > 0 || charge_unasked(AMOUNTS([VB__RESOURCE__CM_EVENTS] = 1)) < 0)
		uncharged_events++;
}

void cm_quota_remove_event(void)
{
	if (uncharged_events > 0) {
		uncharged_events--;
		return;
	}
	receipt_reduce(&receipt, VB__RESOURCE__CM_EVENTS, 1);
	quiet_until = 0;
}

void cm_quota_count_listener(int change)
{
	counts->listeners += (uint64_t)change;
}

void cm_quota_count_connection(int change)
{
	counts->connections += (uint64_t)change;
}
