/* SPDX-License-Identifier: MIT */
#include "daemon/worker/policy/policy.h"

#include <string.h>

#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/policy/cpus.h"

static void check_whole(const Vb__Link__Policy *policy, bool has_parent)
{
	if (!policy->view || !policy->reach || policy->n_rates < RATE_COUNT ||
	    (has_parent && policy->n_parent_rates < RATE_COUNT))
		give_up("its policy lacks a view, a reach or a rate, and so grants nothing; have the operator restart verbsd");
}

static void take_limits(struct policy *policy, const Vb__Link__Policy *granted)
{
	check_whole(granted, policy->settings->parent);
	policy->granted = granted;
	policy->limits = amounts_from_list(granted->limits, granted->n_limits);
	policy->reach = granted->reach;
}

static struct rates granted_rates(const struct policy *policy)
{
	const Vb__Link__Policy *granted = policy->granted;
	struct rates rates = policy->rates;

	for (size_t i = 0; i < RATE_COUNT; i++) {
		rates.own.per_second[i] = MAX(granted->rates[i], 1);
		rates.parent.per_second[i] =
			policy->settings->parent ? MAX(granted->parent_rates[i], 1) : INT64_MAX;
	}
	return rates;
}

void policy_take_rates(struct policy *policy)
{
	policy->rates = granted_rates(policy);
}

void policy_start(struct policy *policy, struct frame *frame)
{
	const Vb__Link__Policy *first = ((const Vb__Link__ToWorker *)frame->message)->start->policy;
	int r;

	policy->settings = first;
	policy->tenant = first->tenant;
	policy->view = first->view;
	policy->rates.own.tenant = first->tenant;
	policy->rates.own.clocks = link_map_page(frame, VB__LINK__DESCRIPTOR__CLOCKS);
	policy->rates.parent.tenant = first->parent;
	if (first->parent)
		policy->rates.parent.clocks =
			link_map_page(frame, VB__LINK__DESCRIPTOR__PARENT_CLOCKS);
	take_limits(policy, first);
	policy_take_rates(policy);

	r = cpus_confine(policy->view);
	if (r < 0)
		give_up("it cannot run on the cpus of tenant %s: %s; ask the operator to list CPUs that the daemon may use",
			policy->tenant, strerror(-r));
}

bool policy_update(struct policy *policy, struct frame *frame)
{
	struct rates rates;

	take_limits(policy, ((const Vb__Link__ToWorker *)frame->message)->policy);
	frame_clear(&policy->latest);
	policy->latest = frame_take(frame);

	rates = granted_rates(policy);
	return memcmp(&rates, &policy->rates, sizeof(rates)) != 0;
}

bool policy_is_outdated(const struct policy *policy)
{
	return !policy->reach->has_ports;
}

int policy_check_up_to_date(const struct policy *policy)
{
	if (!policy_is_outdated(policy))
		return 0;
	return refuse(
		EAGAIN,
		"verbsd has been upgraded, and has no connection manager and no multicast until it is restarted; ask the operator");
}

bool policy_grants_device(const struct policy *policy, const char *name)
{
	return link_device_view(policy->view, name) &&
	       link_device_view(policy->granted->view, name) &&
	       (!link_device_settings(policy->settings, name)->has_soft ||
		link_device_settings(policy->granted, name)->has_soft);
}
