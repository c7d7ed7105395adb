/* SPDX-License-Identifier: MIT */
/* The faults that the operator has put into this process's soft devices. */
#include "daemon/device/soft/injection.h"

#include "daemon/device/soft/requester.h"

struct injected {
	Vb__Fault__Kind kind;
	__be64 device;
	uint64_t id, delay_ns;
	enum ibv_wc_status status;
	/* In struct fault_counts. NULL unless the fault is counted. */
	_Atomic uint64_t *count;
};

static void release_delayed(struct soft_timer *timer);

bool soft_is_faulty;

static struct {
	struct injected faults[FAULTS_MAX];
	size_t count;
	struct list contexts;
	/* The QPs whose next send is not due, and the timer for the first that will be. */
	struct list delayed;
	struct soft_timer timer;
} state = {
	.contexts = { &state.contexts, &state.contexts },
	.delayed = { &state.delayed, &state.delayed },
	.timer = { .link = { &state.timer.link, &state.timer.link }, .expire = release_delayed },
};

/* The next of that kind and device after `fault`, or after NULL the first. */
static const struct injected *next_of(const struct injected *fault, Vb__Fault__Kind kind,
				      __be64 device)
{
	for (fault = fault ? fault + 1 : state.faults; fault < state.faults + state.count; fault++)
		if (fault->kind == kind && fault->device == device)
			return fault;
	return NULL;
}

static __be64 device_of(struct ibv_context *context)
{
	return soft_context(context)->guid;
}

static bool is_left(const struct injected *fault, uint64_t word)
{
	return (uint32_t)word > 0 && word == fault_count_word(fault->id, (uint32_t)word);
}

/* Other workers take from the same count. */
static bool take_one(const struct injected *fault)
{
	uint64_t word = *fault->count;

	while (is_left(fault, word))
		if (atomic_compare_exchange_weak(fault->count, &word, word - 1))
			return true;
	return false;
}

bool soft_spoil_registration(struct ibv_context *context)
{
	for (const struct injected *fault = NULL;
	     (fault = next_of(fault, VB__FAULT__KIND__FAIL_REGISTRATIONS, device_of(context)));)
		if (take_one(fault))
			return true;
	return false;
}

static bool can_end_with(const struct soft_qp *qp, bool is_send, enum ibv_wc_status status)
{
	return fault_status_is_local(status) || (is_send && qp->ibv.qp_type == IBV_QPT_RC);
}

enum ibv_wc_status soft_spoil_work(const struct soft_qp *qp, bool is_send)
{
	for (const struct injected *fault = NULL;
	     (fault = next_of(fault, VB__FAULT__KIND__FAIL_COMPLETIONS,
			      device_of(qp->ibv.context)));)
		if (can_end_with(qp, is_send, fault->status) && take_one(fault))
			return fault->status;
	return IBV_WC_SUCCESS;
}

bool soft_would_spoil_send(const struct soft_qp *qp)
{
	for (const struct injected *fault = NULL;
	     (fault = next_of(fault, VB__FAULT__KIND__FAIL_COMPLETIONS,
			      device_of(qp->ibv.context)));)
		if (can_end_with(qp, true, fault->status) && is_left(fault, *fault->count))
			return true;
	return false;
}

bool soft_is_cut_off(struct ibv_context *ibv)
{
	const struct soft_context *context = soft_context(ibv);

	return context->port_is_down || next_of(NULL, VB__FAULT__KIND__LINK_DOWN, context->guid);
}

bool soft_delay(struct soft_qp *qp, const struct soft_send *send)
{
	const uint64_t now = clock_now();
	uint64_t due = 0;

	for (const struct injected *fault = NULL;
	     (fault = next_of(fault, VB__FAULT__KIND__DELAY, device_of(qp->ibv.context)));)
		due = MAX(due, send->posted_at + fault->delay_ns);
	if (send->posted_at == 0 || due <= now)
		return false;

	list_remove(&qp->requester.delayed);
	list_append(&state.delayed, &qp->requester.delayed);
	if (!soft_timer_runs(&state.timer) || due < state.timer.deadline)
		soft_timer_start(&state.timer, due - now);
	return true;
}

/* Those that are still early come back. */
static void release_delayed(struct soft_timer *timer)
{
	struct list waiting;
	struct soft_qp *qp;

	soft_timer_stop(timer);
	list_init(&waiting);
	list_move_all(&waiting, &state.delayed);
	/* One QP's request may fail another, which then leaves the list. */
	while (!list_is_empty(&waiting)) {
		qp = container_of(waiting.next, struct soft_qp, requester.delayed);
		list_remove(&qp->requester.delayed);
		soft_requester_run(qp);
	}
}

static bool port_should_be_down(const struct soft_context *context)
{
	return next_of(NULL, VB__FAULT__KIND__PORT_DOWN, context->guid) != NULL;
}

void soft_injection_enrol(struct soft_context *context)
{
	context->port_is_down = port_should_be_down(context);
	list_append(&state.contexts, &context->link);
}

static void add_fault(const Vb__Link__Injected *injected, struct fault_counts *counts)
{
	const Vb__Fault *fault = injected->fault;
	const bool is_counted = fault_is_counted(fault->kind);

	if (!fault->device || (is_counted && (!counts || injected->slot >= FAULTS_MAX)))
		return;
	state.faults[state.count++] = (struct injected){
		.kind = fault->kind,
		.device = soft_guid(fault->device),
		.id = fault->id,
		.delay_ns = fault->delay_usec * NSEC_PER_USEC,
		.status = fault->status,
		.count = is_counted ? &counts->slots[injected->slot] : NULL,
	};
}

void soft_inject(const Vb__Link__Check *check, struct fault_counts *counts)
{
	struct soft_context *context;
	SOFT_LOCKED;

	state.count = 0;
	for (size_t i = 0; i < MIN(check->n_faults, FAULTS_MAX); i++)
		add_fault(check->faults[i], counts);
	soft_is_faulty = state.count > 0;

	list_for_each(context, &state.contexts, link) {
		if (context->port_is_down == port_should_be_down(context))
			continue;
		context->port_is_down = !context->port_is_down;
		soft_event_raise(context->port_is_down ? &context->port_fell : &context->port_rose);
	}
	release_delayed(&state.timer);
}

bool soft_has_vanished(const char *name)
{
	SOFT_LOCKED;

	return next_of(NULL, VB__FAULT__KIND__VANISH, soft_guid(name)) != NULL;
}
