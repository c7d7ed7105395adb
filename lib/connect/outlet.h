/* SPDX-License-Identifier: MIT */
/* What a listener and a connection share: an identifier, with an event channel of its own. */
#pragma once

#include <verbsd/cm.h>

#include "lib/core/object.h"

/* The first member of both. */
struct outlet {
	struct vb_session *session;
	struct list in_session;
	/* For all that changes in a listener or a connection. It comes before every other lock. */
	pthread_mutex_t lock;
	bool is_listener;
	struct vbi_cm_channel *channel;
	/* NULL if it has none yet, or has been given up. It changes under `control` too. */
	struct vbi_cm_id *id;
	/* 0, or the negative errno with which it has ended for good, and why. */
	int error;
	char reason[ERROR_MAX_BYTES];
};

#define NO_DEADLINE UINT64_MAX

/* Zeroes of `size` bytes that start with an outlet, which the session frees at its end, or NULL. */
void *outlet_new(struct vb_session *session, size_t size);

/* A new one with a channel, and no identifier yet. `out` points to a pointer of its type. */
int outlet_open(struct vb_session *session, size_t size, void *out);

/* Gives it a new identifier for RC, in place of the one that it has. */
int outlet_renew_id(struct outlet *outlet);
/* Destroys the one that it has, and gives it this one, which may be NULL. */
void outlet_set_id(struct outlet *outlet, struct vbi_cm_id *id);

/* Destroys an identifier, which rejects a request. It keeps vb_last_error(). */
void outlet_discard_id(struct vbi_cm_id *id);

/* Destroys its identifier and its channel, and frees it. */
int outlet_close(struct outlet *outlet);

/* For _cleanup_() on a pointer to a listener or a connection. It keeps vb_last_error(). */
void outlet_closep(void *pointer);

/* Frees the library's side of them all, when the session has ended. */
void outlets_release(struct vb_session *session);

/* Waits until an event may be there: 0, -EINTR, or -EAGAIN at the deadline. Sets no sentence. */
int outlet_wait(const struct outlet *outlet, uint64_t deadline);

/* Returns 1 with an event, and 0 if none waits. In that case it asks nothing of the daemon. */
int outlet_take_event(const struct outlet *outlet, struct vbi_cm_event *event);

/* Ends it with a failure that has just set vb_last_error(), and returns that. */
int outlet_end(struct outlet *outlet, int error);

/* Fails as it did when it ended. */
int outlet_fail_ended(const struct outlet *outlet);
