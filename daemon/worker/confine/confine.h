/* SPDX-License-Identifier: MIT */
/* Taking from a worker all that its session does not need. See doc/security.md. */
#pragma once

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

/*
 * Binds the calling thread and those that it starts, so call it while there is no other. After a
 * failure the process must not serve, and `*step` says what could not be done.
 */
int confine(const Vb__Link__Policy *policy, const char **step);
