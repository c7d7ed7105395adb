/* SPDX-License-Identifier: MIT */
/*
 * Sending requests and reading replies, for any number of threads at once.
 *
 * Each thread sends its own request. One of those that wait reads the socket, and hands each reply
 * to the call that has its id. So a thread that is alone wakes nobody.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

struct call;
struct vb_session;

/* A futex wait, which may return early. */
typedef void exchange_wait_fn(_Atomic uint32_t *word, uint32_t value);

struct exchange {
	/* Locked over each read. It comes before `lock`. */
	pthread_mutex_t reading;
	/* For the rest, and for the session's `end_reason`. */
	pthread_mutex_t lock;
	/* Of calls: those that are in flight, and those that wait for room among them. */
	struct list in_flight, queue;
	unsigned int n_in_flight;
	bool has_reader;
	uint32_t last_id;
	/* NULL, or a better way to wait: see park/lock.h. */
	exchange_wait_fn *_Atomic wait;
};

/* Also for a child of fork(), which lacks the threads that were making calls. */
void exchange_init(struct exchange *exchange);

/* Sends the call's request, and sets its reply. It fails if there is none. */
int exchange_run(struct vb_session *session, struct call *call);

/*
 * Ends the session, unless it has ended, and waits until the daemon has released everything. The
 * first reason is kept, be it ours or the daemon's. `reason` may be NULL.
 */
void exchange_end(struct vb_session *session, const char *reason);
