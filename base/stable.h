/* SPDX-License-Identifier: MIT */
/*
 * Counted blocks that a thread may try to take even after their last reference has gone.
 *
 * A program may destroy a channel just as another of its threads enters a wait on it. So such
 * memory never goes back to malloc(). It is used again for the same type, and only after many
 * others have been retired, so that the late thread finds its object gone and not a new one in its
 * place.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/list.h"

/* A static one sets the first two members. */
struct stable_pool {
	size_t size;
	/* Follows a block's last reference. */
	void (*finish)(void *block);

	struct list retired;
	size_t n_retired;
	unsigned int generation;
};

#pragma GCC visibility push(hidden)

/* Zeroed, with one reference. NULL if there is no memory. */
void *stable_new(struct stable_pool *pool);

/* Adds a reference, unless the last one has gone. */
bool stable_get(void *block);

/* It suits pthread_cleanup_push(), and keeps errno. */
void stable_put(void *block);

#pragma GCC visibility pop
