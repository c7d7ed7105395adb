/* SPDX-License-Identifier: MIT */
/*
 * The bound on a worker's threads. The kernel holds up each clone() of one until the supervisor has
 * compared the worker's threads with what the ledger has granted it. RLIMIT_NPROC would count all
 * workers together, and does not bind root.
 */
#pragma once

struct session;

/*
 * Binds the calling thread for good, and the processes that it starts. Returns the descriptor on
 * which they ask, or a negative errno.
 */
int thread_gate_install(void);

/* Answers on the session's `thread_gate`, if it has one, and what the last supervisor left open. */
int thread_gate_watch(struct session *session);
