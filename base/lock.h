/* SPDX-License-Identifier: MIT */
/* A mutex held to the end of a scope. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"
#include "base/macro.h"

static inline pthread_mutex_t *hold_begin(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void hold_end(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define HOLD_NAMED_(line) held_##line
#define HOLD_AT_(line) HOLD_NAMED_(line)
#define HOLD(mutex) \
	_cleanup_(hold_end) _unused_ pthread_mutex_t *HOLD_AT_(__LINE__) = hold_begin(mutex)
