/* SPDX-License-Identifier: MIT */
/* A mutex held, and a thread's cancellation put off, to the end of a scope. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"
#include "base/macro.h"

static inline int shield_begin(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void shield_end(const int *state)
{
	int ours;

	pthread_setcancelstate(*state, &ours);
}

struct hold {
	pthread_mutex_t *mutex;
	int cancel_state;
};

static inline struct hold hold_begin(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return (struct hold){ mutex, shield_begin() };
}

static inline void hold_end(const struct hold *hold)
{
	pthread_mutex_unlock(hold->mutex);
	shield_end(&hold->cancel_state);
}

#define HOLD_NAMED_(line) held_##line
#define HOLD_AT_(line) HOLD_NAMED_(line)

/* pthread_cancel() runs no _cleanup_(), so it must wait for the end of a scope that has a lock. */
#define SHIELD() _cleanup_(shield_end) _unused_ const int HOLD_AT_(__LINE__) = shield_begin()
#define HOLD(mutex) _cleanup_(hold_end) _unused_ struct hold HOLD_AT_(__LINE__) = hold_begin(mutex)
