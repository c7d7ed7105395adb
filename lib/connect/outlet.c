/* SPDX-License-Identifier: MIT */
#include "lib/connect/outlet.h"

#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/lock.h"

void *outlet_new(struct vb_session *session, size_t size)
{
	struct outlet *outlet = calloc(1, size);

	if (outlet) {
		SCOPED_LOCK(&session->control);

		outlet->session = session;
		outlet->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		list_append(&session->outlets, &outlet->in_session);
	}
	return outlet;
}

int outlet_open(struct vb_session *session, size_t size, void *out)
{
	_cleanup_(outlet_closep) struct outlet *outlet = outlet_new(session, size);
	const int r = outlet ? vbi_cm_create_channel(session, &outlet->channel) : fail_no_memory();

	if (r < 0)
		return r;
	*(void **)out = TAKE_PTR(outlet);
	return 0;
}

void outlet_discard_id(struct vbi_cm_id *id)
{
	const struct last_error before = last_error;

	/* If this fails, the session has ended, and the identifier goes with its channel. */
	(void)vbi_cm_destroy_id(id, NULL);
	last_error = before;
}

void outlet_set_id(struct outlet *outlet, struct vbi_cm_id *id)
{
	SCOPED_LOCK(&outlet->session->control);

	if (outlet->id)
		outlet_discard_id(outlet->id);
	outlet->id = id;
}

int outlet_renew_id(struct outlet *outlet)
{
	SCOPED_LOCK(&outlet->session->control);

	outlet_set_id(outlet, NULL);
	return vbi_cm_create_id(outlet->channel, CM_SPACE_TCP, IBV_QPT_RC, 0, &outlet->id);
}

static void outlet_free(struct outlet *outlet)
{
	list_remove(&outlet->in_session);
	free(outlet);
}

int outlet_close(struct outlet *outlet)
{
	SCOPED_LOCK(&outlet->session->control);
	const int r = outlet->channel ? vbi_cm_destroy_channel(outlet->channel) : 0;

	if (r == 0)
		outlet_free(outlet);
	return r;
}

void outlet_closep(void *pointer)
{
	struct outlet *outlet = *(void **)pointer;

	if (outlet) {
		const struct last_error before = last_error;

		(void)outlet_close(outlet);
		last_error = before;
	}
}

void outlets_release(struct vb_session *session)
{
	while (!list_is_empty(&session->outlets))
		outlet_free(container_of(session->outlets.next, struct outlet, in_session));
}

int outlet_wait(const struct outlet *outlet, uint64_t deadline)
{
	struct pollfd wanted = { .fd = vbi_cm_channel_fd(outlet->channel), .events = POLLIN };
	const uint64_t now = clock_now(), left = deadline > now ? deadline - now : 0;
	const struct timespec timeout = { (time_t)(left / NSEC_PER_SEC),
					  (long)(left % NSEC_PER_SEC) };
	const int count = ppoll(&wanted, 1, deadline == NO_DEADLINE ? NULL : &timeout, NULL);

	if (count < 0)
		return -EINTR;
	return count > 0 ? 0 : -EAGAIN;
}

int outlet_take_event(const struct outlet *outlet, struct vbi_cm_event *event)
{
	struct pollfd wanted = { .fd = vbi_cm_channel_fd(outlet->channel), .events = POLLIN };
	int r, cancel_state;

	if (session_has_ended(outlet->session))
		return session_fail_ended(outlet->session);
	/* The caller may have the outlet locked. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	r = poll(&wanted, 1, 0);
	pthread_setcancelstate(cancel_state, NULL);
	if (r == 0)
		return 0;

	r = vbi_cm_take_event(outlet->channel, event);
	if (r == -EAGAIN && !last_error.is_daemons)
		return 0;
	return r < 0 ? r : 1;
}

int outlet_end(struct outlet *outlet, int error)
{
	outlet->error = error;
	(void)snprintf(outlet->reason, sizeof(outlet->reason), "%s", vb_last_error());
	return error;
}

int outlet_fail_ended(const struct outlet *outlet)
{
	return fail(-outlet->error, "%s", outlet->reason);
}
