/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/identifier.h"

#include <errno.h>
#include <sys/eventfd.h>

struct list soft_ids = { &soft_ids, &soft_ids };

static struct numbers ids_by_number;

static struct list events = { &events, &events };
static int events_fd = -1;

int soft_ids_open(void)
{
	if (events_fd >= 0)
		return -EBUSY;
	events_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return events_fd < 0 ? -errno : events_fd;
}

void soft_ids_close(void)
{
	assert(list_is_empty(&soft_ids));
	closep(&events_fd);
}

struct soft_id *soft_id_find(uint32_t number)
{
	uint32_t *found = numbers_find(&ids_by_number, number);

	return found ? container_of(found, struct soft_id, number) : NULL;
}

struct soft_id *soft_id_new(enum cm_port_space space, enum ibv_qp_type type, uint64_t owner)
{
	_cleanup_(freep) struct soft_id *id = calloc(1, sizeof(*id));

	if (!id || !numbers_add(&ids_by_number, &id->number))
		return NULL;

	id->owner = owner;
	id->space = space;
	id->qp_type = type;
	list_init(&id->requests);
	list_init(&id->in_requests);
	list_init(&id->in_users);
	list_init(&id->in_wait);
	list_init(&id->memberships);
	for (size_t i = 0; i < SOFT_OCCASIONS; i++)
		soft_id_event_init(&id->events[i], id);
	list_append(&soft_ids, &id->in_ids);
	return TAKE_PTR(id);
}

void soft_id_free(struct soft_id *id)
{
	for (size_t i = 0; i < SOFT_OCCASIONS; i++)
		soft_id_event_drop(&id->events[i]);
	soft_id_leave_listener(id);
	list_remove(&id->in_ids);
	numbers_remove(&ids_by_number, &id->number);
	free(id);
}

void soft_id_join_listener(struct soft_id *id, struct soft_id *listener)
{
	id->listener = listener;
	list_append(&listener->requests, &id->in_requests);
	listener->n_requests++;
}

void soft_id_leave_listener(struct soft_id *id)
{
	if (id->listener)
		TAKE_PTR(id->listener)->n_requests--;
	list_remove(&id->in_requests);
}

void soft_id_event_init(struct soft_id_event *event, struct soft_id *id)
{
	list_init(&event->in_events);
	event->id = id;
}

void soft_id_event_queue(struct soft_id_event *event, Vb__CmEventType type, int status)
{
	assert(list_is_empty(&event->in_events));
	event->type = type;
	event->status = status;
	if (list_is_empty(&events))
		eventfd_write(events_fd, 1);
	list_append(&events, &event->in_events);
}

void soft_id_event_drop(struct soft_id_event *event)
{
	eventfd_t count;

	if (list_is_empty(&event->in_events))
		return;
	list_remove(&event->in_events);
	if (list_is_empty(&events))
		eventfd_read(events_fd, &count);
}

struct soft_id_event *soft_id_event_take(void)
{
	struct soft_id_event *event;

	if (list_is_empty(&events))
		return NULL;
	event = container_of(events.next, struct soft_id_event, in_events);
	soft_id_event_drop(event);
	return event;
}

void soft_id_raise(struct soft_id *id, enum soft_occasion occasion, Vb__CmEventType type,
		   int status)
{
	if (id->owner || type == VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST)
		soft_id_event_queue(&id->events[occasion], type, status);
}
