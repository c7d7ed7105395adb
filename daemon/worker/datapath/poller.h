/* SPDX-License-Identifier: MIT */
/*
 * A poller is the thread behind one submission ring. It posts what comes in, and polls the CQs of
 * the QPs that it serves.
 *
 * To touch what a poller uses, the main thread pauses it, and then acts in its place. A sleeping
 * poller need not even wake. So a request takes effect after the work that was posted before it.
 * Handing the request to the poller would cost two wake-ups. A command ends the pause: see
 * command.h.
 */
#pragma once

#include <pthread.h>

#include "base/backoff.h"
#include "daemon/worker/core/shared.h"
#include "daemon/worker/datapath/throttle.h"
#include "daemon/worker/session/context.h"
#include "proto/ring.h"

#define POLL_BATCH 32

/* What a poller is charged as, besides one thread. */
static inline uint64_t poller_memory_cost(void)
{
	return shared_cost(sizeof(struct submission_ring));
}

/* What one poll has taken from a device's CQ. */
struct batch {
	struct ibv_wc wcs[POLL_BATCH];
	/* Only from a CQ that has timestamps. */
	struct completion_times times[POLL_BATCH];
};

struct poller {
	struct context *context;
	const struct handle_table *handles;
	/* A held session's poller has none between clients. */
	struct shared ring;
	uint32_t consumed;
	/* It takes nothing more from that ring. */
	atomic_bool cut_off;
	/* The kernel has the barrier that `fencing` promises, and the client may count on one. */
	bool can_fence, fencing;
	/* What `consumed` was when it last slept. */
	uint32_t slept_at;

	/* Of struct queue: those that it posts to. */
	struct list queues;
	/* The CQs that it polls. The others are armed, and an event brings them back. */
	struct list hot;
	uint32_t n_hot, n_cqs;
	/* CQs that may have to fire: those signalled by the device, in order, and the rest. */
	struct list signalled, unsignalled;
	/* CQs that follow their client, hot or not: see solicited.h. */
	struct list following;
	/* Not on the stack, because the client sees what a provider leaves unwritten. */
	struct batch polled, polled_earlier;

	struct throttle throttle;
	/* Traffic that is not yet in the session's counters, which other pollers add to as well. */
	struct tally {
		uint64_t sent_messages, sent_bytes, received_messages, received_bytes;
	} tally;

	Vb__Link__PollMode mode;
	struct backoff backoff;
	uint32_t rounds;
	uint64_t next_look;
	int epoll, doorbell, wake;

	/* The thread holds it, except while it sleeps or is paused. */
	pthread_mutex_t lock;
	pthread_cond_t resumed;
	atomic_bool pause_wanted;
	/* How many have ended. */
	uint32_t pauses;
	bool asleep, stopping;

	/* The main thread's. */
	struct list in_session;
	pthread_t thread;
	bool started, paused;
};

static inline bool poller_is_cut_off(const struct poller *poller)
{
	return atomic_load_explicit(&poller->cut_off, memory_order_relaxed);
}

/* Starts a poller that has no ring yet. */
int poller_new(struct context *context, struct poller **out);

/* Pauses it, and gives it the client's ring and doorbell. */
int poller_take_ring(struct poller *poller, int ring, int *doorbell);

/* Pauses it, and drops its ring with what that still holds. It goes on polling its CQs. */
void poller_drop_ring(struct poller *poller);

/* It has no queues or CQs left. */
void poller_free(struct poller *poller);

/* Returns when the poller stands still, and the device has what was in its ring. */
void poller_pause(struct poller *poller);

/* Pauses the pollers of a context or, for NULL, all of them. */
void pollers_pause(struct session *session, const struct context *context);

void pollers_resume(struct session *session);
