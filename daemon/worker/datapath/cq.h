/* SPDX-License-Identifier: MIT */
/*
 * A CQ as its poller has it: watching the device's queue, and firing the client's. Unless it says
 * otherwise, a function is the poller's to call.
 */
#pragma once

#include "daemon/worker/datapath/poller.h"

struct channel {
	struct object object;
	struct outbox events;
};

/* Which completion the device will signal next, or has signalled. */
enum arming {
	ARMING_NONE,
	ARMING_SOLICITED,
	ARMING_ANY,
};

struct cq {
	struct object object;
	struct ibv_cq *verbs;
	/* `verbs` again, if it has timestamps: only ibv_start_poll() gives them. NULL once it is
	 * lost. */
	struct ibv_cq_ex *timed;
	/* Bits of Vb__Timestamp. */
	uint32_t timestamps;
	/* Of the completion that is being passed on. One of our own making has the last one's. */
	struct completion_times times;
	/* One for each CQ, since its poller is not known yet when it is made. */
	struct ibv_comp_channel *verbs_channel;
	struct channel *channel;
	/* NULL if it was made without one. */
	struct pd *domain;

	struct shared ring;
	/* No client has the ring: a held session is between two. */
	bool is_private;
	uint32_t entries, mask;
	uint32_t produced;
	/* The client's position when we last looked. */
	uint32_t consumed;
	/* Bits of `armed` that the completions since the last cq_notify() would fire. */
	uint32_t news;
	/* Armings that those completions have used up, each of which is owed an event. */
	uint32_t events_due;
	bool overrun;
	/* Completions to come that the client did not ask for: see mute.h. */
	uint32_t muted;

	/* NULL while neither a thread domain nor a QP binds it to one. */
	struct poller *poller;
	uint32_t bindings;
	struct list in_hot;
	/* In the poller's `signalled` or `unsignalled`, until it has had its turn to fire. */
	struct list in_turn;
	uint32_t empty_polls;
	enum arming arming;
	/* A solicited arming was widened. If it had just fired, its event looks like the wider
	 * one's. */
	bool is_arming_in_doubt;
	/* The device has made it without `verbs_channel`, so it raises no event at all. */
	bool is_silent;
	/* It is armed in the device only as its client arms it: see solicited.h. */
	bool follows_client;
	struct list in_following;
	/* Since the last solicited arming. The main thread reads it at any time. */
	atomic_bool has_fired;
	/* That arming had to disarm the device, which takes a QP. It is the main thread's. */
	bool was_disarmed;
	bool broken;
	/* A command has the device's CQ to itself, so nobody polls or arms that. */
	bool is_aside;
	/* The device has reported an error of the CQ. */
	bool has_failed;
};

/* For the main thread, with that poller paused. */
int cq_bind(struct cq *cq, struct poller *poller);
void cq_unbind(struct cq *cq);
int cq_map_private_ring(struct cq *cq);
/* Makes a client's `*fresh` the ring, with the completions that wait. Leaves the old one there. */
void cq_move_ring(struct cq *cq, struct shared *fresh, uint32_t mask);
/* Starts afresh on a private ring, and returns the old one. */
struct shared cq_withdraw_ring(struct cq *cq);

/*
 * For the main thread, around a command during which the poller must keep off the device's CQ. The
 * request has the CQ's write lock. Both pause the poller.
 */
void cq_set_aside(struct cq *cq);
void cq_take_back(struct cq *cq);

/* Has the poller poll it from now on. */
static inline void cq_heat(struct cq *cq)
{
	cq->empty_polls = 0;
	if (unlikely(list_is_empty(&cq->in_hot))) {
		list_append(&cq->poller->hot, &cq->in_hot);
		cq->poller->n_hot++;
	}
}

/* Whether the order of its events and those of another CQ is to be kept. */
static inline bool cq_takes_turns(const struct cq *cq)
{
	return cq->channel && cq->poller->n_cqs > 1;
}

/* Whether the client has armed it, as far as can be seen without a fence. */
static inline bool cq_is_awaited(const struct cq *cq)
{
	const struct completion_ring *ring = cq->ring.data;

	return atomic_load_explicit(&ring->armed, memory_order_relaxed) != 0;
}

/* Has the device signal its next completion. */
void cq_arm_device(struct cq *cq);
/* The same, unless the CQ follows its client. */
void cq_arm(struct cq *cq);

/* Arms it and stops polling it, unless something comes meanwhile. */
void cq_cool(struct cq *cq);

/* Takes the device's event, if its channel has one. Returns whether it had. */
bool cq_take_event(struct cq *cq);

/* Fires it, if the client has armed it for what has come. Returns whether it did. */
bool cq_notify(struct cq *cq);
/* Leaves that to cqs_notify(), if it takes turns. */
void cq_notify_in_turn(struct cq *cq);
/* Whether the device's events should be taken before that, to learn the order. */
bool cqs_need_order(const struct poller *poller);
void cqs_notify(struct poller *poller);
