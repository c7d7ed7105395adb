/* SPDX-License-Identifier: MIT */
/* A client's session, from its admission until its worker has been reaped. */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/log.h"
#include "daemon/supervisor/supervisor.h"

struct session {
	struct list link;
	struct supervisor *supervisor;
	struct tenant *tenant;
	uint64_t id;
	uint64_t started_usec;
	/* Without its groups. */
	struct identity peer;
	struct receipt receipt;
	struct log_source log;
	/* The worker writes it. */
	struct traffic *traffic_page;

	/* Never read or polled. The client sees it hang up once everything has been released. */
	int connection;
	bool said_farewell;

	/* 0 when there is no process to signal. */
	pid_t worker;
	int worker_link;
	bool worker_said_hello;
	/* Once it is, the worker's link is not read. */
	bool is_killed;
	struct event *link_readable;
	/* Kills a worker that ought to have exited. */
	struct event *exit_deadline;
	struct fabric_port *port;
};

/* Its data is the supervisor. */
extern const struct service session_service;

/* Tells the client why, and has the worker exit. The session lasts until it is reaped. */
void session_end(struct session *session, const char *reason);

/* Frees the session. `status` is from waitpid(). */
void session_reaped(struct session *session, int status);

/* Kills and waits for a worker that has not been reaped. */
void session_free(struct session *session);
