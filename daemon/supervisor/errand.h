/* SPDX-License-Identifier: MIT */
/* An admin's request whose answer comes later, and by a deadline. */
#pragma once

#include "daemon/supervisor/fault_request.h"
#include "daemon/supervisor/order.h"
#include "daemon/supervisor/reload.h"
#include "daemon/supervisor/session.h"

/* It runs one request at a time. */
struct errand {
	struct supervisor *supervisor;
	int connection;
	/* Called when the answer has been sent, with frame_send()'s result. It may free the errand.
	 */
	void (*done)(struct errand *errand, int r);

	struct event *deadline;
	/* The answer if the deadline comes first. */
	const char *excuse;
	/* At most one of the five is in a list. */
	struct inquiry inquiry;
	struct reload_waiter reload;
	struct session_watch watch;
	struct order order;
	struct fault_request fault;

	/* A revocation takes the session `id`, or those of `tenant` and its provisions up to
	 * `last_id`. */
	uint64_t id, last_id;
	const struct tenant *tenant;
	uint32_t n_revoked, n_left;
};

/* The first three members are set, and the rest are zeroes. */
int errand_init(struct errand *errand);
void errand_clear(struct errand *errand);

/* These return ERRAND_RUNS, or answer at once and return as frame_send() does. */
#define ERRAND_RUNS 1
int errand_list_objects(struct errand *errand, const Vb__Admin__ListObjects *request);
int errand_revoke(struct errand *errand, const Vb__Admin__Revoke *request);
int errand_reload(struct errand *errand);

/* For a request that has begun to wait: sets its deadline, and returns ERRAND_RUNS. */
int errand_run(struct errand *errand, time_t seconds, const char *excuse);
/* Its answer has been sent, with the result `r`. */
void errand_finish(struct errand *errand, int r);
