/* SPDX-License-Identifier: MIT */
#include "daemon/worker/session/object_lock.h"

#include <assert.h>
#include <stddef.h>

#include "daemon/worker/core/refusal.h"

/* CreateQp takes the most, which is 5. */
#define MAX_LOCKS 8

static _Thread_local struct {
	bool is_running, overlaps;
	/* One that does not overlap only tries its locks, since no other could meet them. */
	struct object_lock *locks[MAX_LOCKS];
	size_t n_locks;
} request;

static uint64_t this_round = 1;

void object_locks_begin(bool overlaps)
{
	request.is_running = true;
	request.overlaps = overlaps;
}

void object_locks_end(void)
{
	while (request.n_locks > 0) {
		struct object_lock *lock = request.locks[--request.n_locks];

		lock->readers--;
		lock->has_writer = false;
	}
	request.is_running = request.overlaps = false;
}

void object_locks_next_round(void)
{
	this_round++;
}

bool request_is_running(void)
{
	return request.is_running;
}

bool request_overlaps(void)
{
	return request.overlaps;
}

/* Its place among this request's locks, or NULL. */
static struct object_lock **find_own(const struct object_lock *lock)
{
	for (size_t i = 0; i < request.n_locks; i++)
		if (request.locks[i] == lock)
			return &request.locks[i];
	return NULL;
}

int object_lock_read(struct object_lock *lock)
{
	if (find_own(lock))
		return 0;
	if (lock->has_writer || lock->reserved_in == this_round)
		return refuse_for_now();
	if (request.overlaps) {
		assert(request.n_locks < MAX_LOCKS);
		request.locks[request.n_locks++] = lock;
		lock->readers++;
	}
	return 0;
}

int object_lock_write(struct object_lock *lock)
{
	const int r = object_lock_read(lock);

	if (r < 0)
		return r;
	if (lock->readers > (request.overlaps ? 1 : 0)) {
		lock->reserved_in = this_round;
		return refuse_for_now();
	}
	lock->has_writer = request.overlaps;
	return 0;
}

void object_lock_forget(const struct object_lock *lock)
{
	struct object_lock **own = find_own(lock);

	if (own)
		*own = request.locks[--request.n_locks];
}

int refuse_for_now(void)
{
	const int r = refuse(EBUSY, "another request is using the object; try again");

	for (size_t i = 0; i < request.n_locks; i++)
		if (request.locks[i]->has_writer)
			request.locks[i]->reserved_in = this_round;
	last_refusal.is_for_now = true;
	return r;
}
