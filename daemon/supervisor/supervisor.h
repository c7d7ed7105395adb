/* SPDX-License-Identifier: MIT */
/* The supervisor: its tenants, its sessions and its event loop. */
#pragma once

#include "daemon/supervisor/config.h"
#include "daemon/supervisor/ledger.h"
#include "daemon/supervisor/runtime.h"

#define SUPERVISOR_SIGNALS 3

struct tenant {
	const struct tenant_config *config;
	struct account account;
	/* Made for its first session. */
	struct rate_clocks *clocks;
	int clocks_fd;
};

struct supervisor {
	const struct config *config;
	char worker_path[PATH_MAX];
	struct runtime runtime;

	struct event_base *events;
	struct event *signals[SUPERVISOR_SIGNALS];
	struct listener *client_listener, *admin_listener;
	/* NULL without a soft device. */
	struct fabric *fabric;
	bool is_stopping;

	/* In the order of the configuration. */
	struct tenant *tenants;
	size_t n_tenants;
	/* In the order of their ids. */
	struct list sessions;
	uint64_t last_session_id;
	struct list admins;
	size_t n_admins;
};

/* Serves until SIGTERM or SIGINT, and until the last worker has gone. */
int supervisor_run(const struct config *config, const char *runtime_directory,
		   struct reason *reason);
