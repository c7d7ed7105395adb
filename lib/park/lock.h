/* SPDX-License-Identifier: MIT */
/*
 * Locks whose waiters count as parked, so that many threads that share memory at once need not
 * signal each other. A parked waiter takes signals only ten times a second.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/lock.h"

struct share_hold {
	bool nested;
	uint64_t mask;
	int cancel_state;
};

/*
 * The process's one lock on what is shared, and on parking. It is taken last, and fork() takes it
 * too. It nests, and its owner takes no signal and is not cancelled. An allocator or a signal
 * handler may take it, so allocate nothing under it.
 */
#define SHARE_LOCK() \
	_cleanup_(share_unlock) _unused_ const struct share_hold SCOPE_AT_(__LINE__) = share_lock()
struct share_hold share_lock(void);
void share_unlock(const struct share_hold *hold);
bool share_lock_is_mine(void);

/*
 * SCOPED_LOCK() for a session's `control`. One thread waits for the mutex itself, and the others
 * in a queue behind it. Those count as parked if memory has just been swapped, or is about to be.
 */
#define CONTROL_LOCK(session)                                                        \
	_cleanup_(scoped_lock_end) _unused_ struct scoped_lock SCOPE_AT_(__LINE__) = \
		queued_lock_begin(&(session)->control, &(session)->control_queue)
struct scoped_lock queued_lock_begin(pthread_mutex_t *mutex, _Atomic uint32_t *queue);

/* The futex wait of that queue, which suits those who wait for a reply too. It may return early. */
void queue_wait(_Atomic uint32_t *word, uint32_t value);
