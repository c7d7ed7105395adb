/* SPDX-License-Identifier: MIT */
/* What keeps two threads out of a queue: a lock or, in a thread domain, the program's promise. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/lock.h"
#include "base/macro.h"
#include "lib/core/object.h"

struct guard {
	enum guard_mode {
		GUARD_LOCK,
		GUARD_TRUST,
		/* As GUARD_TRUST, and catch a broken promise. */
		GUARD_CHECK,
	} mode;
	/* Differs from `fork_depth` in a child of fork(), which may not go in. */
	unsigned int depth;
	pthread_mutex_t mutex;
	atomic_bool taken;
};

static inline void guard_init(struct guard *guard, enum guard_mode mode)
{
	*guard = (struct guard){ .mode = mode,
				 .depth = fork_depth,
				 .mutex = PTHREAD_MUTEX_INITIALIZER };
}

/* Fails with -EDEADLK and the object's name, or in a child with -ECONNRESET. */
int guard_fail(const struct guard *guard, const struct object *object);

/* For posts and polls, which report a broken promise. */
static inline int guard_enter(struct guard *guard, const struct object *object)
{
	if (unlikely(guard->depth != fork_depth))
		return guard_fail(guard, object);
	if (guard->mode == GUARD_LOCK)
		pthread_mutex_lock(&guard->mutex);
	else if (unlikely(guard->mode == GUARD_CHECK) && atomic_exchange(&guard->taken, true))
		return guard_fail(guard, object);
	return 0;
}

static inline void guard_leave(struct guard *guard)
{
	if (guard->mode == GUARD_LOCK)
		pthread_mutex_unlock(&guard->mutex);
	else if (unlikely(guard->mode == GUARD_CHECK))
		atomic_store(&guard->taken, false);
}

/* For the rest, which cannot fail half way. */
static inline void guard_lock(struct guard *guard)
{
	if (guard->mode == GUARD_LOCK && guard->depth == fork_depth)
		pthread_mutex_lock(&guard->mutex);
}

static inline void guard_unlock(struct guard *guard)
{
	if (guard->mode == GUARD_LOCK && guard->depth == fork_depth)
		pthread_mutex_unlock(&guard->mutex);
}

static inline struct guard *guard_locked(struct guard *guard)
{
	guard_lock(guard);
	return guard;
}

static inline void guard_unlockp(struct guard *const *guard)
{
	guard_unlock(*guard);
}

/* guard_lock() to the end of the scope, in which the thread is not cancelled. */
#define SCOPED_GUARD(which) \
	SHIELD();           \
	_cleanup_(guard_unlockp) _unused_ struct guard *const guard_ = guard_locked(which)
