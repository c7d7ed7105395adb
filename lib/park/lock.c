/* SPDX-License-Identifier: MIT */
#include "lib/park/lock.h"

#include <linux/futex.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "lib/bare/bare.h"
#include "lib/park/park.h"

#define POLL_NS (100 * NSEC_PER_USEC)
#define MAX_POLLS 16

enum {
	FREE,
	TAKEN,
	AWAITED
};

static _Atomic uint32_t state;
/* A pthread_t, which a child of fork() has in common with the thread that made it. */
static _Atomic uintptr_t owner;

static bool try_take(_Atomic uint32_t *word)
{
	uint32_t expected = FREE;

	return atomic_compare_exchange_strong(word, &expected, TAKEN);
}

/* The caller has blocked every signal. Between its waits the thread has `mask`. */
static void wait_for_share_lock(uint64_t mask)
{
	while (atomic_exchange(&state, AWAITED) != FREE) {
		bare_set_mask(mask);
		park_wait(&state, AWAITED);
		bare_set_mask(UINT64_MAX);
	}
}

/* To count as parked takes some calls and holds up signals, so that is only for times of swaps. */
void queue_wait(_Atomic uint32_t *word, uint32_t value)
{
	static const struct timespec look_again = { .tv_sec = 1 };

	if (park_is_likely())
		park_wait(word, value);
	else
		BARE(futex, word, FUTEX_WAIT_PRIVATE, value, &look_again);
}

static void wait_in_queue(_Atomic uint32_t *queue)
{
	while (atomic_exchange(queue, AWAITED) != FREE)
		queue_wait(queue, AWAITED);
}

static void give(_Atomic uint32_t *word)
{
	if (atomic_exchange(word, FREE) == AWAITED)
		BARE(futex, word, FUTEX_WAKE_PRIVATE, 1);
}

/*
 * A thread that registers again and again takes the mutex back before a sleeper can. To wake that
 * one at each unlock would cost as much as the requests do.
 */
static bool poll_mutex(pthread_mutex_t *mutex)
{
	for (int i = 0; i < MAX_POLLS; i++) {
		if (pthread_mutex_trylock(mutex) == 0)
			return true;
		bare_sleep(POLL_NS);
	}
	return false;
}

/* An owner never joins the queue, so the queue adds nothing to the order of locks. */
struct scoped_lock queued_lock_begin(pthread_mutex_t *mutex, _Atomic uint32_t *queue)
{
	const int cancel_state = shield_begin();

	scoped_locks++;
	if (pthread_mutex_trylock(mutex) != 0) {
		const bool is_crowded = !try_take(queue);

		if (is_crowded)
			wait_in_queue(queue);
		if (!is_crowded || !poll_mutex(mutex))
			pthread_mutex_lock(mutex);
		give(queue);
	}
	return (struct scoped_lock){ mutex, cancel_state };
}

bool share_lock_is_mine(void)
{
	return owner == (uintptr_t)pthread_self();
}

struct share_hold share_lock(void)
{
	struct share_hold hold = { .nested = share_lock_is_mine() };

	hold.cancel_state = shield_begin();
	hold.mask = bare_set_mask(UINT64_MAX);
	if (!hold.nested) {
		if (!try_take(&state))
			wait_for_share_lock(hold.mask);
		owner = (uintptr_t)pthread_self();
	}
	return hold;
}

void share_unlock(const struct share_hold *hold)
{
	if (!hold->nested) {
		owner = 0;
		give(&state);
	}
	bare_set_mask(hold->mask);
	shield_end(&hold->cancel_state);
}
