/* SPDX-License-Identifier: MIT */
#include "lib/context.h"

#include "base/lock.h"
#include "lib/session.h"
#include "proto/convert.h"

static void context_release(struct object *object)
{
	struct vb_context *context = (struct vb_context *)object;

	object_release_all(&context->objects);
	submitter_clear(&context->submitter);
	closep(&context->async_fd);
	free(context);
}

static int context_open(struct vb_context *context, const char *name, int ring)
{
	struct vb_session *session = context->object.session;
	_cleanup_(closep) int events = session_make_pipe(&context->async_fd);
	const int fds[] = { ring, context->submitter.doorbell, events };
	Vb__OpenDevice open = VB__OPEN_DEVICE__INIT;
	CALL(.request = REQUEST(OPEN_DEVICE, open_device, &open), .fds = fds,
	     .n_fds = ARRAY_SIZE(fds), .answer = VB__REPLY__BODY_CONTEXT);
	const Vb__Context *opened;
	int r;

	if (events < 0)
		return events;
	open.name = (char *)name;
	r = session_call(session, &call);
	if (r < 0)
		return r;

	opened = call.reply->context;
	device_from_wire(&context->device, opened->device);
	device_attr_from_wire(&context->attr, opened->attr);
	odp_caps_from_wire(&context->native_odp, opened->native_odp);
	context->comp_vectors = (int)opened->num_comp_vectors;
	return object_adopt(&context->object, opened->handle, &session->contexts);
}

int vb_open_device(struct vb_session *session, const char *name, struct vb_context **out)
{
	HOLD(&session->control);
	_cleanup_(object_releasep) struct vb_context *context = calloc(1, sizeof(*context));
	_cleanup_(closep) int ring = -1;
	int r;

	if (!context)
		return fail_no_memory();
	object_init(&context->object, session, context, VB__KIND__KIND_CONTEXT, context_release);
	context->async_fd = -1;
	list_init(&context->objects);
	list_init(&context->implicits);

	ring = submitter_init(&context->submitter, session, GUARD_LOCK);
	if (ring < 0)
		return ring;
	r = context_open(context, name, ring);
	if (r < 0)
		return r;

	*out = TAKE_PTR(context);
	return 0;
}

int vb_close_device(struct vb_context *context)
{
	HOLD(&context->object.session->control);

	while (!list_is_empty(&context->objects)) {
		struct object *last = container_of(context->objects.prev, struct object, link);
		const int r = last->kind == VB__KIND__KIND_MR ? vb_dereg_mr((struct vb_mr *)last)
							      : object_destroy(last);

		if (r < 0)
			return r;
	}
	return object_destroy(&context->object);
}

const struct vb_device *vb_context_device(const struct vb_context *context)
{
	return &context->device;
}

int vb_context_comp_vectors(const struct vb_context *context)
{
	return context->comp_vectors;
}

void *context_new_object(struct vb_context *context, size_t size, Vb__Kind kind,
			 void (*release)(struct object *object))
{
	struct object *object = calloc(1, size);

	if (object)
		object_init(object, context->object.session, context, kind, release);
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
	return object_adopt(object, call->reply->created->handle, &object->context->objects);
}
