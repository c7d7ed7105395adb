/* SPDX-License-Identifier: MIT */
#include "daemon/worker/core/receipt.h"

#include <assert.h>
#include <string.h>

#include "base/macro.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/core/refusal.h"

/* Enough for small MRs, which some programs make for each message, and for connections. */
static const struct amounts most_surplus = { .of = {
						     [VB__RESOURCE__MRS] = 64,
						     [VB__RESOURCE__BUFFERS] = 64,
						     [VB__RESOURCE__MEMORY] = MIB,
						     [VB__RESOURCE__PINNED] = MIB,
						     [VB__RESOURCE__ODP] = MIB,
						     [VB__RESOURCE__CM_IDS] = 64,
						     [VB__RESOURCE__CM_REQUESTS] = 64,
						     [VB__RESOURCE__CM_EVENTS] = 64,
					     } };

/* Only for a session that connects by address: each connection has a QP, and may have a channel. */
#define MOST_SURPLUS_CONNECTIONS 64

static const struct amounts none;

/* The sum of all receipts, and the session itself. */
static struct amounts totals = { .of = { [VB__RESOURCE__SESSIONS] = 1 } };
/* The session is charged for these two as well. The first is for receipts_settle() to pass on. */
static struct amounts refunds;
static struct surplus *surplus;

static enum surplus_terms terms;
/* Since the last verdict. The supervisor may have taken it. */
static bool has_kept_surplus;

void receipts_start(struct surplus *shared)
{
	surplus = shared;
}

static int ask_supervisor(const struct amounts *wanted, struct amounts *tenant_use)
{
	const int r = link_charge(wanted, tenant_use, &terms);

	if (r < 0)
		return r;
	/* A supervisor of an older release, which has taken over, leaves it there. */
	for (size_t i = 0; has_kept_surplus && terms != SURPLUS_ADVANCED && i < RESOURCE_COUNT; i++)
		surplus->of[i] = 0;
	has_kept_surplus = terms == SURPLUS_ADVANCED;
	refunds = (struct amounts){};
	return 0;
}

static bool take_surplus(size_t resource, uint64_t amount)
{
	uint64_t seen = surplus->of[resource];

	while (seen >= amount)
		if (atomic_compare_exchange_weak(&surplus->of[resource], &seen, seen - amount))
			return true;
	return false;
}

/* If the surplus has only a part of the cost, that part becomes a refund again. */
static bool pay_from_surplus(const struct amounts *cost)
{
	size_t paid = 0;

	if (terms == SURPLUS_FORBIDDEN)
		return false;
	while (paid < RESOURCE_COUNT && (cost->of[paid] == 0 || take_surplus(paid, cost->of[paid])))
		paid++;
	if (paid == RESOURCE_COUNT)
		return true;
	while (paid-- > 0)
		refunds.of[paid] += cost->of[paid];
	return false;
}

static uint64_t most_surplus_of(size_t resource)
{
	const bool is_of_connection =
		resource == VB__RESOURCE__QPS || resource == VB__RESOURCE__CHANNELS;

	return is_of_connection && terms == SURPLUS_ADVANCED ? MOST_SURPLUS_CONNECTIONS
							     : most_surplus.of[resource];
}

static bool keep_refunds_as_surplus(void)
{
	if (terms == SURPLUS_FORBIDDEN)
		return false;
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		if (refunds.of[i] > 0 && refunds.of[i] + surplus->of[i] > most_surplus_of(i))
			return false;
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		if (refunds.of[i] > 0)
			surplus->of[i] += refunds.of[i];
	has_kept_surplus = true;
	refunds = (struct amounts){};
	return true;
}

int receipt_charge(struct amounts *receipt, const struct amounts *cost)
{
	struct amounts wanted;
	int r;

	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		if (__builtin_add_overflow(totals.of[i], cost->of[i], &wanted.of[i]))
			return refuse(EDQUOT, "that is more than any max_%s allows; ask for less",
				      resource_name((Vb__Resource)i));

	r = pay_from_surplus(cost) ? 0 : ask_supervisor(&wanted, NULL);
	if (r < 0)
		return r;
	totals = wanted;
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		receipt->of[i] += cost->of[i];
	return 0;
}

int receipt_raise(struct amounts *receipt, Vb__Resource resource, uint64_t total)
{
	struct amounts cost = {};

	if (total <= receipt->of[resource])
		return 0;
	cost.of[resource] = total - receipt->of[resource];
	return receipt_charge(receipt, &cost);
}

void receipt_reduce(struct amounts *receipt, Vb__Resource resource, uint64_t amount)
{
	assert(amount <= receipt->of[resource] && amount <= totals.of[resource]);
	refunds.of[resource] += amount;
	totals.of[resource] -= amount;
	receipt->of[resource] -= amount;
}

void receipt_refund(struct amounts *receipt)
{
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		receipt_reduce(receipt, (Vb__Resource)i, receipt->of[i]);
}

static void report_totals(struct amounts *tenant_use)
{
	/* Nothing grows, so nothing can be refused. */
	if (ask_supervisor(&totals, tenant_use) < 0)
		give_up("the supervisor refused a refund: %s", last_refusal.reason);
}

void receipts_settle(void)
{
	if (memcmp(&refunds, &none, sizeof(none)) != 0 && !keep_refunds_as_surplus())
		report_totals(NULL);
}

/* A policy also follows each restart, and the last supervisor may have died with the surplus. */
void receipts_end_surplus(void)
{
	terms = SURPLUS_FORBIDDEN;
	if (has_kept_surplus)
		report_totals(NULL);
}

int receipts_would_allow(const struct amounts *cost)
{
	struct amounts receipt = {};
	const int r = receipt_charge(&receipt, cost);

	receipt_refund(&receipt);
	return r;
}

struct amounts receipts_tenant_use(void)
{
	struct amounts use;

	report_totals(&use);
	return use;
}
