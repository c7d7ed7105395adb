/* SPDX-License-Identifier: MIT */
#include "lib/verbs/context.h"

#include <endian.h>
#include <stdio.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "base/stable.h"
#include "lib/core/session.h"
#include "proto/convert.h"
#include "proto/names.h"
#include "proto/witness.h"

static void device_from_wire(struct vb_device *device, const Vb__Device *from)
{
	*device = (struct vb_device){
		.guid = htobe64(from->guid),
		.numa_node = from->has_numa_node ? from->numa_node : -1,
		.node = from->has_node ? (int)from->node : -1,
		.node_type =
			from->has_node_type ? (enum ibv_node_type)from->node_type : IBV_NODE_CA,
		.soft = from->soft,
	};
	(void)snprintf(device->name, sizeof(device->name), "%s", from->name);
}

int vb_get_device_list(struct vb_session *session, struct vb_device ***out)
{
	Vb__ListDevices request = VB__LIST_DEVICES__INIT;
	CALL(.request = REQUEST(LIST_DEVICES, list_devices, &request),
	     .answer = VB__REPLY__BODY_DEVICES);
	struct vb_device **list, *devices;
	size_t count;
	int r;

	r = session_call(session, &call);
	if (r < 0)
		return r;

	/* One block: the pointers, their NULL, and the devices. */
	count = call.reply->devices->n_devices;
	list = calloc(count + 1, sizeof(struct vb_device *) + sizeof(*devices));
	if (!list)
		return fail_no_memory();
	devices = (struct vb_device *)(list + count + 1);

	for (size_t i = 0; i < count; i++) {
		list[i] = &devices[i];
		device_from_wire(list[i], call.reply->devices->devices[i]);
	}
	*out = list;
	return (int)count;
}

void vb_free_device_list(struct vb_device **list)
{
	free(list);
}

const char *vb_device_name(const struct vb_device *device)
{
	return device->name;
}

__be64 vb_device_guid(const struct vb_device *device)
{
	return device->guid;
}

int vb_device_numa_node(const struct vb_device *device)
{
	return device->numa_node;
}

enum ibv_node_type vb_device_node_type(const struct vb_device *device)
{
	return device->node_type;
}

int vb_device_is_soft(const struct vb_device *device)
{
	return device->soft;
}

static void context_finish(void *context)
{
	closep(&((struct vb_context *)context)->events.fd);
}

static struct stable_pool contexts = { sizeof(struct vb_context), context_finish };

static void context_release(struct object *object)
{
	struct vb_context *context = (struct vb_context *)object;

	object_release_all(&context->objects);
	submitter_clear(&context->submitter);
	stable_put(context);
}

static int context_new(struct vb_session *session, struct vb_context **out)
{
	struct vb_context *context = stable_new(&contexts);

	if (!context)
		return fail_no_memory();
	object_init(&context->object, &context_object_type, session, context, &session->contexts);
	event_pipe_init(&context->events, &context->object);
	context->submitter.doorbell = -1;
	list_init(&context->objects);
	context->implicits.session = session;
	list_init(&context->implicits.all);
	*out = context;
	return 0;
}

/*
 * Makes the context's ring, doorbell and pipe, and sends them with the call. Descriptors go this
 * way since the kernel counts unread ones against their sender's user: in replies, one client could
 * use up an allowance that the whole daemon shares.
 */
static int context_call(struct vb_context *context, struct call *call)
{
	struct vb_session *session = context->object.session;
	_cleanup_(closep) int ring = submitter_init(&context->submitter, session, GUARD_LOCK);
	_cleanup_(closep) int events = ring < 0 ? ring : event_pipe_open(&context->events);
	const int fds[] = { ring, context->submitter.doorbell, events };
	int r;

	if (events < 0)
		return events;
	call->fds = fds;
	call->n_fds = ARRAY_SIZE(fds);
	r = session_call(session, call);
	call->fds = NULL;
	return r;
}

static void context_from_wire(struct vb_context *context, const Vb__Context *opened)
{
	device_from_wire(&context->device, opened->device);
	device_attr_from_wire(&context->attr, opened->attr);
	context->attr.device_cap_flags |= opened->window_cap_flags;
	if (opened->resizes_srqs)
		context->attr.device_cap_flags |= IBV_DEVICE_SRQ_RESIZE;
	odp_caps_from_wire(&context->native_odp, opened->native_odp);
	context->timestamp_mask = opened->timestamp_mask;
	context->clock_khz = opened->clock_khz;
	context->comp_vectors = (int)opened->num_comp_vectors;
}

int vb_open_device(struct vb_session *session, const char *name, struct vb_context **out)
{
	SCOPED_LOCK(&session->control);
	_cleanup_(object_releasep) struct vb_context *context = NULL;
	Vb__OpenDevice open = VB__OPEN_DEVICE__INIT;
	CALL(.request = REQUEST(OPEN_DEVICE, open_device, &open),
	     .answer = VB__REPLY__BODY_CONTEXT);
	int r;

	open.name = (char *)name;
	r = context_new(session, &context);
	if (r >= 0)
		r = context_call(context, &call);
	if (r < 0)
		return r;

	context_from_wire(context, call.reply->context);
	r = object_adopt_new(&context->object, call.reply->context->handle);
	if (r < 0)
		return r;
	vbi_tell_witness(WITNESS_SERVED);
	*out = TAKE_PTR(context);
	return 0;
}

static int context_restore(const struct kept *kept, void **out)
{
	Vb__RenewContext renew = VB__RENEW_CONTEXT__INIT;
	CALL(.request = REQUEST(RENEW_CONTEXT, renew_context, &renew));
	struct vb_context *context;
	int r;

	if (!kept->wire->opened)
		return fail_bad_kept(kept);
	r = context_new(kept->session, &context);
	if (r < 0)
		return r;
	*out = context;
	context_from_wire(context, kept->wire->opened);
	renew.context = kept->wire->handle;
	return context_call(context, &call);
}

/* Ours go with the context, so that the program has no dangling pointer after a failure. */
static int destroy_in_worker(struct vb_context *context, bool windows)
{
	struct object *object;

	list_for_each_reverse(object, &context->objects, in_owner) {
		const bool is_window = object->type->kind == VB__KIND__KIND_MW;
		const int r = is_window == windows ? object_destroy_in_worker(object) : 0;

		if (r < 0)
			return r;
	}
	return 0;
}

int vb_close_device(struct vb_context *context)
{
	const struct object *object;
	int r;

	SCOPED_LOCK(&context->object.session->control);

	list_for_each(object, &context->objects, in_owner)
		if (object->name)
			return fail(
				EBUSY,
				"the context has the named %s \"%s\"; call vb_disconnect(), which keeps it, or destroy it first",
				kind_name(object->type->kind), object->name);

	/* A memory window may be bound to an MR or through a QP that is younger than it. */
	r = destroy_in_worker(context, true);
	if (r >= 0)
		r = destroy_in_worker(context, false);
	return r < 0 ? r : object_destroy(&context->object);
}

const struct vb_device *vb_context_device(const struct vb_context *context)
{
	return &context->device;
}

int vb_context_comp_vectors(const struct vb_context *context)
{
	return context->comp_vectors;
}

void context_init_object(struct vb_context *context, struct object *object,
			 const struct object_type *type)
{
	object_init(object, type, context->object.session, context, &context->objects);
}

void *context_new_object(struct vb_context *context, size_t size, const struct object_type *type)
{
	struct object *object = calloc(1, size);

	if (object)
		context_init_object(context, object, type);
	else
		(void)fail_no_memory();
	return object;
}

int context_check_owns(const struct vb_context *context, const void *object, const char *what)
{
	if (object && ((const struct object *)object)->context != context)
		return fail(EINVAL, "%s belongs to another context; make it on the same one", what);
	return 0;
}

int context_create(struct object *object, struct call *call)
{
	const int r = session_call(object->session, call);

	if (r < 0)
		return r;
	if (call->reply->created->has_support)
		object->support = (enum vb_support)call->reply->created->support;
	return object_adopt_new(object, call->reply->created->handle);
}

int object_destroy_with_events(struct object *object, struct event_pipe *channel)
{
	SHIELD();
	struct event_pipe *async = &object->context->events;
	const int r = object_destroy(object);

	if (r < 0)
		return r;
	event_pipe_sift(async);
	if (channel)
		event_pipe_sift(channel);
	return 0;
}

DEFINE_OBJECT_TYPE(context, CONTEXT, object_hides_nothing, context_release, context_restore,
		   object_has_no_events, object_handle);
