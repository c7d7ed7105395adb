/* SPDX-License-Identifier: MIT */
/* The one session that this process serves. */
#pragma once

#include "base/list.h"
#include "daemon/worker/handle.h"
#include "proto/link.h"
#include "proto/resource.h"

struct session {
	int client;
	struct event_base *events;
	const Vb__Link__Policy *policy;
	struct amounts limits;
	bool greeted;
	struct event *hello_timer;

	struct list servers;
	/* Of struct buffer, by address: see buffer.c. */
	void *buffers;
	struct list retiring_buffers;
	struct handle_table handles;
};

/* Serves the client until the process exits. */
void session_run(struct session *session);
