/* SPDX-License-Identifier: MIT */
/* What the operator has decided for the session. */
#pragma once

#include "daemon/worker/policy/rate.h"
#include "proto/frame.h"

struct policy {
	/* These stay as they were at the start, since the program has learnt the view's numbers. */
	const char *tenant;
	const Vb__Link__Policy *settings;
	const Vb__Link__View *view;

	/* The rest follows a reload. The session may use only what both views have. */
	const Vb__Link__Policy *granted;
	struct amounts limits;
	const Vb__Link__Reach *reach;
	struct rates rates;
	/* What `granted` lies in, after a reload. */
	struct frame latest;
};

/* `frame` has the Start, and lasts as long as the process. This takes its clocks. */
void policy_start(struct policy *policy, struct frame *frame);

/*
 * Takes over a frame that has a later Policy. If that changes a rate, it returns true, and the
 * caller is to pause the pollers and call policy_take_rates().
 */
bool policy_update(struct policy *policy, struct frame *frame);
void policy_take_rates(struct policy *policy);

/*
 * After an upgrade of the packages, the old supervisor starts new workers until it is restarted. It
 * may know nothing of connections by address and of multicast. The second refuses those.
 */
bool policy_is_outdated(const struct policy *policy);
int policy_check_up_to_date(const struct policy *policy);

/* Whether the session was given the device, and has not lost it since. */
bool policy_grants_device(const struct policy *policy, const char *name);
