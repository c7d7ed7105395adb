/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/injection.h"

#include "base/clock.h"

struct injected {
	Vb__Fault__Kind kind;
	__be64 device;
	uint64_t id, delay_ns;
	enum ibv_wc_status status;
	/* In struct fault_counts. NULL unless the fault is counted. */
	_Atomic uint64_t *count;
};

bool soft_is_faulty;

static struct injected faults[FAULTS_MAX];
static size_t n_faults;

/* NOLINTBEGIN(bugprone-macro-parentheses): `fault` is a name. */
#define for_each_fault(fault, its_kind, its_device)                                     \
	for (const struct injected *fault = faults; fault < faults + n_faults; fault++) \
		if (fault->kind == (its_kind) && fault->device == (its_device))
/* NOLINTEND(bugprone-macro-parentheses) */

void soft_faults_clear(void)
{
	n_faults = 0;
	soft_is_faulty = false;
}

void soft_faults_add(const Vb__Link__Injected *injected, __be64 device, struct fault_counts *counts)
{
	const Vb__Fault *fault = injected->fault;
	const bool is_counted = fault_is_counted(fault->kind);

	if (is_counted && (!counts || injected->slot >= FAULTS_MAX))
		return;
	faults[n_faults++] = (struct injected){
		.kind = fault->kind,
		.device = device,
		.id = fault->id,
		.delay_ns = fault->delay_usec * NSEC_PER_USEC,
		.status = fault->status,
		.count = is_counted ? &counts->slots[injected->slot] : NULL,
	};
	soft_is_faulty = true;
}

bool soft_has_fault(Vb__Fault__Kind kind, __be64 device)
{
	for_each_fault(fault, kind, device)
		return true;
	return false;
}

bool soft_is_cut_off(struct ibv_context *ibv)
{
	const struct soft_context *context = soft_context(ibv);

	return context->port_is_down || soft_has_fault(VB__FAULT__KIND__LINK_DOWN, context->guid);
}

bool soft_device_is_cut_off(__be64 device)
{
	return soft_has_fault(VB__FAULT__KIND__PORT_DOWN, device) ||
	       soft_has_fault(VB__FAULT__KIND__LINK_DOWN, device);
}

uint64_t soft_delay_ns(struct ibv_context *context)
{
	uint64_t longest = 0;

	for_each_fault(fault, VB__FAULT__KIND__DELAY, soft_context(context)->guid)
		longest = MAX(longest, fault->delay_ns);
	return longest;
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

bool soft_spoil(Vb__Fault__Kind kind, __be64 device)
{
	for_each_fault(fault, kind, device)
		if (take_one(fault))
			return true;
	return false;
}

bool soft_spoil_registration(struct ibv_context *context)
{
	return soft_spoil(VB__FAULT__KIND__FAIL_REGISTRATIONS, soft_context(context)->guid);
}

enum ibv_wc_status soft_spoil_work(struct ibv_context *context, bool is_answered)
{
	for_each_fault(fault, VB__FAULT__KIND__FAIL_COMPLETIONS, soft_context(context)->guid)
		if ((is_answered || fault_status_is_local(fault->status)) && take_one(fault))
			return fault->status;
	return IBV_WC_SUCCESS;
}

bool soft_would_spoil_work(struct ibv_context *context, bool is_answered)
{
	for_each_fault(fault, VB__FAULT__KIND__FAIL_COMPLETIONS, soft_context(context)->guid)
		if ((is_answered || fault_status_is_local(fault->status)) &&
		    is_left(fault, *fault->count))
			return true;
	return false;
}
