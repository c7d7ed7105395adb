/* SPDX-License-Identifier: MIT */
/*
 * What the ledger should say, by the manual. It keeps no totals: each is summed from the objects.
 *
 * The manual does not give the size of rings and queues. So the first of each shape sets the price,
 * which must then hold in every session, and come back in full.
 */
#pragma once

#include <verbsd/admin.h>

#include "tests/system/model/actor.h"

#define QUOTAS (VB_QUOTA_MEMBERSHIPS + 1)
/* These depend on peers and groups, which the model has none of. It checks that they stay at zero.
 */
#define IDLE_QUOTAS                                                                      \
	(1U << VB_QUOTA_CM_IDS | 1U << VB_QUOTA_CM_REQUESTS | 1U << VB_QUOTA_CM_EVENTS | \
	 1U << VB_QUOTA_MEMBERSHIPS)
#define MAX_SESSIONS 6

struct figures {
	uint64_t of[QUOTAS];
};

struct tenant {
	const char *name;
	/* Its use counts against this one too. */
	const struct tenant *parent;
	struct figures limits;
	/* NULL if this user cannot connect to it. */
	char *socket;
};

struct session {
	/* NULL if there is no session here. */
	const struct tenant *tenant;
	struct actor actor;
	struct thing things[MAX_THINGS];
};

extern struct session sessions[MAX_SESSIONS];

struct figures model_cost(const struct session *session, const struct thing *thing);
/* Whether the thing's cost lacks a price that only the daemon can tell, and how to supply it. */
bool model_lacks_price(const struct session *session, const struct thing *thing);
void model_set_price(const struct session *session, const struct thing *thing, uint64_t bytes);

struct figures model_held(const struct session *session);
struct figures model_used(const struct tenant *tenant);

/* A bit for each quota that has no room for this, of the tenant or of its parent. */
unsigned int model_exceeded(const struct tenant *tenant, const struct figures *cost);

/* Nothing holds a context: it takes its objects with it. */
bool model_is_held(const struct session *session, int place);
void model_destroy(struct session *session, int place);
