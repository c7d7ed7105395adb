/* SPDX-License-Identifier: MIT */
/* The one session that this process serves. */
#pragma once

#include "base/list.h"
#include "base/ration.h"
#include "daemon/worker/policy/policy.h"
#include "daemon/worker/session/handle.h"

/* Of struct freed_buffer: see memory/freed_buffer.h. */
struct freed_buffers {
	void *by_address;
	/* Those that no queue is known to reach. */
	struct list to_examine;
	/* The others, in the order of their last examination. */
	struct list reached;
};

/* The session's use of the connection manager: see cm/. */
struct cm_use {
	/* NULL until the first event channel is made. */
	struct cm *manager;
	/* Of the reports on what is refused or stopped with no request of the client's. */
	struct ration reports;
};

struct session {
	/* Both are NULL unless the session outlives its clients: see held/. */
	struct held *held;
	const struct keeper *keeper;
	/* The connection, or -1 between the clients of a held session. */
	int client;
	bool greeted;
	/* Of this client's reports: see report.h. */
	struct ration reports;

	struct event_base *events;
	struct policy policy;
	struct traffic *traffic;

	struct list pollers;
	/* Of struct buffer, by address: see buffer.c. */
	void *buffers;
	struct freed_buffers freed_buffers;
	struct cm_use cm;
	struct handle_table handles;
};
