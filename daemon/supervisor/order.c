/* SPDX-License-Identifier: MIT */
/* An admin's apply or delete of a provision. */
#include "daemon/supervisor/order.h"

#include <errno.h>

#include "daemon/supervisor/errand.h"
#include "daemon/supervisor/listing.h"
#include "daemon/supervisor/proposal.h"
#include "daemon/supervisor/provisions.h"
#include "daemon/supervisor/reply.h"

void order_cancel(struct order *order)
{
	list_remove(&order->waiter.link);
	if (order->document)
		document_free(TAKE_PTR(order->document));
	if (order->provision)
		proposal_withdraw(TAKE_PTR(order->provision));
}

static void wait_for(struct order *order, struct provision *provision)
{
	order->waiter.is_overtaken = false;
	list_append(&provision->waiters, &order->waiter.link);
}

static int take_turn(struct errand *errand)
{
	struct order *order = &errand->order;
	struct provision *provision = provisions_find(errand->supervisor, order->name);
	struct reason reason;
	int r;

	if (!provision || !provision_is_busy(provision)) {
		r = provisions_apply(errand->supervisor, order->document, &provision, &reason);
		if (r < 0) {
			order_cancel(order);
			return reply_refusal(errand->connection, -r, "%s", reason.text);
		}
		order->document = NULL;
		order->provision = provision;
	}
	wait_for(order, provision);
	return ERRAND_RUNS;
}

static int answer_apply(struct errand *errand, const struct provision_outcome *outcome)
{
	struct order *order = &errand->order;
	const struct provision *provision = TAKE_PTR(order->provision);

	if (order->waiter.is_overtaken)
		return reply_refusal(
			errand->connection, ECANCELED,
			"provision \"%s\" was deleted before this apply had finished; apply it again if it is still wanted",
			order->name);
	if (!provision)
		return take_turn(errand);
	if (outcome->error)
		return reply_refusal(errand->connection, outcome->error, "%s",
				     outcome->reason.text);
	return listing_send_applied(provision, outcome->change, errand->connection);
}

static void on_apply_due(struct provision_waiter *waiter, const struct provision_outcome *outcome)
{
	struct errand *errand = container_of(waiter, struct errand, order.waiter);
	const int r = answer_apply(errand, outcome);

	if (r != ERRAND_RUNS)
		errand_finish(errand, r);
}

int order_apply(struct errand *errand, const Vb__Admin__ApplyProvision *request)
{
	struct order *order = &errand->order;
	struct reason reason;
	int r = document_parse(request->document.data, request->document.len, &order->document,
			       &reason);

	if (r < 0)
		return reply_refusal(errand->connection, -r, "%s", reason.text);
	memcpy(order->name, order->document->name, sizeof(order->name));
	order->waiter.finish = on_apply_due;
	r = take_turn(errand);
	if (r != ERRAND_RUNS)
		return r;
	return errand_run(
		errand, 600,
		"the provision was not ready after 10 minutes, so nothing has changed; look for a stuck device in the kernel's log");
}

static int reply_deleted(const struct errand *errand, bool existed)
{
	Vb__Admin__Deleted deleted = VB__ADMIN__DELETED__INIT;

	deleted.existed = existed;
	return reply_send(errand->connection, REPLY(DELETED, deleted, &deleted));
}

static void on_deleted(struct provision_waiter *waiter,
		       _unused_ const struct provision_outcome *outcome)
{
	struct errand *errand = container_of(waiter, struct errand, order.waiter);

	errand_finish(errand, reply_deleted(errand, true));
}

int order_delete(struct errand *errand, const char *name)
{
	struct provision *provision = provisions_find(errand->supervisor, name);
	struct reason reason;
	int r;

	if (!provision)
		return reply_deleted(errand, false);
	r = provision_remove(provision, "the provision has been deleted", &reason);
	if (r < 0)
		return reply_refusal(errand->connection, -r, "%s", reason.text);
	errand->order.waiter.finish = on_deleted;
	wait_for(&errand->order, provision);
	return errand_run(
		errand, 20,
		"the provision is gone, but a killed worker has not exited after 20 seconds, so the kernel still holds its resources; look for a stuck device in the kernel's log");
}
