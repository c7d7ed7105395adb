/* SPDX-License-Identifier: MIT */
#include "daemon/worker/orders.h"

#include <syslog.h>

#include "base/cleanup.h"
#include "daemon/device/lost.h"
#include "daemon/device/soft/soft.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/verbs/aim.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/event.h"
#include "daemon/worker/verbs/withdrawal.h"
#include "proto/fault.h"

static bool has_counted_fault(const Vb__Link__Check *check)
{
	for (size_t i = 0; i < check->n_faults; i++)
		if (fault_is_counted(check->faults[i]->fault->kind))
			return true;
	return false;
}

static void take_faults(const Vb__Link__Check *check, const struct frame *frame)
{
	static struct shared counts;
	struct shared before = counts;

	counts = (struct shared){};
	if (frame->n_fds > 0 && shared_map(&counts, frame->fds[0], LINK_PAGE_BYTES, 0) < 0)
		give_up("cannot map the supervisor's page: %s", last_refusal.reason);
	if (!counts.data && has_counted_fault(check))
		link_log(
			LOG_ERR,
			"the worker has no descriptors left, so counted faults pass it by; raise LimitNOFILE");
	soft_inject(check, counts.data);
	shared_unmap(&before);
}

static void check_device(struct context *context)
{
	events_forward_waiting(context);
	if (!context->is_lost && device_has_gone(&context->device))
		context_lose(context);
}

/*
 * One message brings new faults, and has us look for devices that have gone. Since it pauses each
 * poller, the answer says that the faults are in force, and its absence that a thread is stuck. The
 * loop answers when the requests that are running now have ended.
 */
static void take_check(struct session *session, const struct frame *frame)
{
	const Vb__Link__Check *check = ((const Vb__Link__ToWorker *)frame->message)->check;
	struct poller *poller;

	link_owe_checked(check->serial);
	/* What was posted before now meets the faults that were in force then. */
	pollers_pause(session, NULL);
	take_faults(check, frame);
	list_for_each(poller, &session->pollers, in_session)
		if (poller == poller->context->poller)
			check_device(poller->context);
	pollers_resume(session);
}

static void describe(struct object *object, struct description *description)
{
	Vb__ObjectInfo *info = &description->info;

	vb__object_info__init(info);
	info->handle = object->handle;
	info->kind = object->type->kind;
	info->support = object->support;
	info->name = object->name;
	if (object->parents[0])
		SET(info, parent, object->parents[0]->handle);
	if (object->type->describe)
		object->type->describe(object, description);
}

/* Sends the page that starts at `cursor`. */
static void send_inventory(struct session *session, uint64_t cursor)
{
	_cleanup_(freep) struct description *items = calloc(LINK_INVENTORY_OBJECTS, sizeof(*items));
	Vb__Inventory inventory = VB__INVENTORY__INIT;
	Vb__ObjectInfo *pointers[LINK_INVENTORY_OBJECTS];
	const struct handle_table *table = &session->handles;
	uint64_t index = MAX(cursor, 1);

	if (!items)
		give_up("there is no memory to describe the session");

	inventory.objects = pointers;
	for (; index <= table->used && inventory.n_objects < LINK_INVENTORY_OBJECTS; index++) {
		struct object *object = handle_entry(table, (uint32_t)index)->object;
		struct description *item = &items[inventory.n_objects];

		if (!object)
			continue;
		describe(object, item);
		pointers[inventory.n_objects++] = &item->info;
	}
	if (index <= table->used)
		SET(&inventory, next, index);
	link_send_inventory(&inventory);
}

static void change_policy(struct session *session, struct frame *frame)
{
	struct poller *poller;

	receipts_end_surplus();
	if (policy_update(&session->policy, frame)) {
		pollers_pause(session, NULL);
		policy_take_rates(&session->policy);
		list_for_each(poller, &session->pollers, in_session)
			throttle_reset(&poller->throttle);
	}
	soft_set_fabric_outdated(policy_is_outdated(&session->policy));
	cm_quota_review();
	withdraw_by_policy(session);
}

bool order_needs_quiet(const Vb__Link__ToWorker *order)
{
	return order->body_case == VB__LINK__TO_WORKER__BODY_POLICY ||
	       order->body_case == VB__LINK__TO_WORKER__BODY_DESCRIBE;
}

void order_obey(struct session *session, struct frame *frame)
{
	const Vb__Link__ToWorker *order = frame->message;

	/* Any other is for a newer worker. */
	if (order->body_case == VB__LINK__TO_WORKER__BODY_POLICY)
		change_policy(session, frame);
	else if (order->body_case == VB__LINK__TO_WORKER__BODY_STOP)
		aim_stop(session, order->stop);
	else if (order->body_case == VB__LINK__TO_WORKER__BODY_DESCRIBE)
		send_inventory(session, order->describe->cursor);
	else if (order->body_case == VB__LINK__TO_WORKER__BODY_CHECK)
		take_check(session, frame);
}
