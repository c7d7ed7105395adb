/* SPDX-License-Identifier: MIT */
/* A tenant while the daemon runs. It keeps its account and its history over a reload. */
#pragma once

#include "daemon/supervisor/ledger.h"
#include "daemon/supervisor/log.h"

struct tenant {
	struct list link;
	char name[CONFIG_NAME_SIZE];
	/* Part of the configuration in force, or the tenant's own once it is removed. */
	struct tenant_config *config;
	bool is_removed;
	/* Rises along the list. Only a reload changes it. */
	uint32_t place;

	struct account account;
	Vb__Admin__Traffic traffic;
	struct refusal_file refusals;
	/* For the connections that it is refused. */
	struct log_source log;
	/* Made for its first session. */
	struct rate_clocks *clocks;
	int clocks_fd;

	/* Its connections that wait for a worker, and its place among the tenants that have any. */
	struct list arrivals;
	struct list turn;
};

/*
 * Makes `tenants` those of `config`, in its order, followed by the removed ones that still have
 * sessions. The configuration before it may then be freed. A failure changes nothing.
 */
int tenants_configure(struct list *tenants, struct config *config, struct refusal_book *book);

/* In any letter case. NULL if there is none. */
struct tenant *tenants_find(const struct list *tenants, const char *name);

/* NULL if no tenant admits this peer. */
struct tenant *tenants_match(const struct list *tenants, const struct config *config,
			     const struct identity *peer);

/* Frees a removed tenant that has no session left. */
void tenant_collect(struct tenant *tenant);
/* It holds nothing. */
void tenant_free(struct tenant *tenant);

int tenant_open_clocks(struct tenant *tenant);

/* Counts a new session against max_request_rate, or returns -EAGAIN. Its clocks are open. */
int tenant_spend_request(struct tenant *tenant, struct refusal *refusal);
