/* SPDX-License-Identifier: MIT */
/* An admin's requests about faults. */
#include "daemon/supervisor/fault_request.h"

#include "daemon/supervisor/errand.h"
#include "daemon/supervisor/injector.h"
#include "daemon/supervisor/reply.h"

static int reply_done(const struct errand *errand)
{
	Vb__Admin__Cleared cleared = VB__ADMIN__CLEARED__INIT;
	Vb__Fault fault = VB__FAULT__INIT;

	fault.has_id = true;
	fault.id = errand->fault.id;
	cleared.faults = errand->fault.n_cleared;
	return reply_send(errand->connection, fault.id ? REPLY(FAULT, fault, &fault)
						       : REPLY(CLEARED, cleared, &cleared));
}

static void on_settled(struct checkup_waiter *waiter)
{
	struct errand *errand = container_of(waiter, struct errand, fault.waiter);

	errand_finish(errand, reply_done(errand));
}

static void begin(struct errand *errand)
{
	errand->fault.waiter.mark = checkup_mark(errand->supervisor);
	errand->fault.waiter.settled = on_settled;
	errand->fault.id = 0;
}

/* `r` is what the injector said. */
static int conclude(struct errand *errand, int r, const struct reason *reason)
{
	if (r < 0)
		return reply_refusal(errand->connection, -r, "%s", reason->text);
	errand->fault.n_cleared = (uint32_t)r;
	if (!checkup_await(errand->supervisor, &errand->fault.waiter))
		return reply_done(errand);
	return errand_run(
		errand, 20,
		"the change is made, but after 20 seconds a worker has not taken it; find the session that \"verbsctl show\" gets no answer from, and revoke it");
}

int fault_request_set(struct errand *errand, const Vb__Fault *fault)
{
	struct reason reason;
	int r;

	begin(errand);
	r = injector_set(errand->supervisor->injector, fault, &errand->fault.id, &reason);
	return conclude(errand, r, &reason);
}

int fault_request_clear(struct errand *errand, const Vb__Fault *pattern)
{
	struct reason reason;
	int r;

	begin(errand);
	r = injector_clear(errand->supervisor->injector, pattern, &reason);
	return conclude(errand, r, &reason);
}

int fault_request_list(const struct errand *errand)
{
	Vb__Admin__FaultList list = VB__ADMIN__FAULT_LIST__INIT;
	struct fault_selection selection;
	Vb__Fault *pointers[FAULTS_MAX];

	injector_select(errand->supervisor->injector, NULL, &selection);
	for (size_t i = 0; i < selection.count; i++)
		pointers[i] = &selection.faults[i];
	list.faults = pointers;
	list.n_faults = selection.count;
	return reply_send(errand->connection, REPLY(FAULTS, faults, &list));
}
