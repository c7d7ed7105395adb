/* SPDX-License-Identifier: MIT */
/* An admin's apply or delete of a provision. Those of one provision take turns. */
#pragma once

#include "daemon/supervisor/provision.h"

struct errand;

/* Part of an errand. */
struct order {
	struct provision_waiter waiter;
	char name[CONFIG_NAME_SIZE];
	/* Of an apply that waits for its turn. */
	struct document *document;
	/* Of one whose turn has come: its document is this provision's proposal. */
	struct provision *provision;
};

/* These return as those of errand.h do. */
int order_apply(struct errand *errand, const Vb__Admin__ApplyProvision *request);
int order_delete(struct errand *errand, const char *name);

/* An apply that is not yet in force then has no effect. */
void order_cancel(struct order *order);
