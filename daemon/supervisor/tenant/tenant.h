/* SPDX-License-Identifier: MIT */
/*
 * The tenants, and the configuration in force. A tenant keeps its account and its history over a
 * reload. A provision is a tenant too: if it has a parent, each charge is checked against both
 * accounts, and each send books the rate clocks of both.
 */
#pragma once

#include "daemon/supervisor/core/log.h"
#include "daemon/supervisor/soft/fabric.h"
#include "daemon/supervisor/tenant/ledger.h"
#include "daemon/supervisor/tenant/refusal.h"

struct tenants {
	/* NULL before the first tenants_configure(). */
	struct config *config;
	/* Counts the configurations that have been in force, and dates the latest. */
	uint32_t generation;
	uint64_t loaded_usec;

	/* In the order of the configuration, then the provisions and those that were removed. */
	struct list all;

	struct refusal_book refusals;
	/* These two are for the users who are in no tenant. */
	struct refusal_file denied;
	struct log_source denied_log;
};

/* The part of a provision that its connections and sessions go by. */
struct provision_status {
	enum {
		PROVISION_INTACT,
		/* Its file could not be loaded. It admits nobody, and its name stays taken. */
		PROVISION_DAMAGED,
		/* It has been deleted, and waits for its last session to end. */
		PROVISION_LEAVING,
	} state;
	/* Why it is damaged, or is suspended. Empty otherwise. */
	struct reason trouble;
	/* Has it take its next step from the event loop. */
	struct event *step;
};

/* What workers have said in their struct cm_counts. */
struct cm_figures {
	uint64_t listeners, connections, rejected;
};

struct tenant {
	struct list in_tenants;
	struct tenants *tenants;
	char name[CONFIG_NAME_SIZE];
	/* Part of the configuration in force. A provision, or a removed tenant, has its own. */
	struct tenant_config *config;
	bool is_removed;
	/* Counts the changes that may have taken from its view, its reach or its rates. */
	uint64_t narrowings;
	/* Rises along the list. Only a reload changes it. */
	uint32_t place;

	/* NULL for a tenant of the configuration. */
	struct provision_status *provision;
	/* Of a provision: the tenant that its use also counts against, or NULL. */
	struct tenant *parent;
	/* Its parent has been removed, or has nothing in common with it. */
	bool is_suspended;
	size_t n_children;

	struct account account;
	/* A provision that has a parent uses the parent's. */
	struct fabric_account fabric_account;
	Vb__Admin__Traffic traffic;
	struct cm_figures cm;
	struct refusal_file refusals;
	/* For the connections that it is refused. */
	struct log_source log;
	/* Made for its first session. */
	struct rate_clocks *clocks;
	int clocks_fd;

	/* Its connections that wait for a worker, and its place among the tenants that have any. */
	struct list arrivals;
	struct list in_turns;
};

void tenants_init(struct tenants *tenants);
/* Their sessions and provisions have been freed. */
void tenants_clear(struct tenants *tenants);

/*
 * Puts `config` in force, and takes it. None of its tenants has a provision's name. A removed
 * tenant stays while it is in use. A failure changes nothing.
 */
int tenants_configure(struct tenants *tenants, struct config *config);

/* In any letter case. NULL if there is none. */
struct tenant *tenants_find(const struct tenants *tenants, const char *name);

/* Finds it, or adds it as a removed tenant that may be charged nothing more. NULL without memory.
 */
struct tenant *tenants_recall(struct tenants *tenants, const char *name);

/* NULL if no tenant admits this peer. */
struct tenant *tenants_match(const struct tenants *tenants, const struct identity *peer);

/* Takes `config`, and frees the one before. The tenant is then not removed. */
void tenant_configure(struct tenant *tenant, struct tenant_config *config);

/* It has no parent, and is charged nothing. */
void tenant_set_parent(struct tenant *tenant, struct tenant *parent);

/* One that is not admits nobody. */
static inline bool tenant_is_open(const struct tenant *tenant)
{
	return !tenant->is_removed && !tenant->is_suspended;
}

/* Whether this peer would get a session of it now. */
bool tenant_admits(const struct tenant *tenant, const struct identity *peer);

/* For free(), or NULL. It points into the configurations. */
Vb__Link__Policy *tenant_policy(const struct tenant *tenant);

/* Frees a removed tenant that nothing uses any more. */
void tenant_collect(struct tenant *tenant);

/* One of its connections or sessions has come, changed or gone. Only a provision cares. */
void tenant_note_change(const struct tenant *tenant);

/* Its parent's too. */
int tenant_open_clocks(struct tenant *tenant);

/* Counts a new session against max_request_rate, or returns -EAGAIN. Its clocks are open. */
int tenant_spend_request(struct tenant *tenant, struct refusal *refusal);
