/* SPDX-License-Identifier: MIT */
/* Taking from a worker all that its session does not need. See doc/security.md. */
#pragma once

#include <stdbool.h>

#include "base/landlock.h"
#include "proto/link.pb-c.h"

/* A sanitizer reads /proc, and its leak check traces the process from a second one. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CONFINE_ADMITS_SANITIZER 1
#elif defined(__has_feature)
#define CONFINE_ADMITS_SANITIZER \
	(__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define CONFINE_ADMITS_SANITIZER 0
#endif

/* Whether a worker may have real devices. Ask before confine(), which hides Landlock from it. */
static inline bool confine_allows_devices(const Vb__Link__Policy *policy)
{
	return policy->landlock == VB__LINK__LANDLOCK_MODE__LANDLOCK_OPTIONAL || landlock_abi() > 0;
}

/*
 * Binds the calling thread and those that it starts, so call it while there is no other. After a
 * failure the process must not serve, and `*step` says what could not be done.
 */
int confine(const Vb__Link__Policy *policy, const char **step);
