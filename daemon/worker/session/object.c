/* SPDX-License-Identifier: MIT */
#include "daemon/worker/session/object.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/session/context.h"
#include "proto/names.h"

int object_new(struct session *session, const struct object_type *type, void *parent,
	       const struct amounts *extra, void *out)
{
	struct amounts cost = extra ? *extra : (struct amounts){};
	struct object *object = calloc(1, type->size);
	int r;

	if (!object)
		return refuse_no_memory();

	cost.of[type->resource]++;
	r = receipt_charge(&object->receipt, &cost);
	if (r >= 0)
		r = handle_add(&session->handles, object, &object->handle);
	if (r < 0) {
		receipt_refund(&object->receipt);
		free(object);
		return r;
	}

	object->type = type;
	object->session = session;
	object->context = parent ? ((struct object *)parent)->context : NULL;
	object->support = VB__SUPPORT__NATIVE;
	object_use(object, parent);
	(void)object_lock_write(&object->lock);
	*(void **)out = object;
	return 0;
}

void object_use(struct object *object, void *parent)
{
	size_t i = 0;

	if (!parent)
		return;
	while (object->parents[i]) {
		i++;
		assert(i < OBJECT_MAX_PARENTS);
	}
	object->parents[i] = parent;
	object->parents[i]->users++;
}

void object_stop_using(struct object *object, void *parent)
{
	size_t kept = 0;

	for (size_t i = 0; i < OBJECT_MAX_PARENTS; i++) {
		struct object *used = TAKE_PTR(object->parents[i]);

		if (used != parent)
			object->parents[kept++] = used;
		else if (used)
			used->users--;
	}
}

void object_free(struct object *object)
{
	assert(object->users == 0);

	free(TAKE_PTR(object->name));
	object->type->finish(object);
	if (object->context && object != &object->context->object)
		outbox_withdraw(&object->context->events, object->handle);
	handle_remove(&object->session->handles, object->handle);
	for (size_t i = 0; i < OBJECT_MAX_PARENTS && object->parents[i]; i++)
		object->parents[i]->users--;
	receipt_refund(&object->receipt);
	object_lock_forget(&object->lock);
	free(object);
}

void *object_next(const struct session *session, Vb__Kind kind, uint32_t *index)
{
	struct object *object;

	while ((object = handle_next(&session->handles, index)) && object->type->kind != kind)
		++*index;
	return object;
}

int object_keep_any(_unused_ const struct object *object)
{
	return 0;
}

int object_find(const struct session *session, uint32_t handle, Vb__Kind kind, void *out)
{
	struct object *object = handle_find(&session->handles, handle);

	if (!object || object->type->kind != kind)
		return refuse(
			EBADF,
			"this session has no %s with handle %u; use one that it made and has not destroyed",
			kind_name(kind), handle);
	*(void **)out = object;
	return object_lock_read(&object->lock);
}

int object_get(const struct session *session, uint32_t handle, Vb__Kind kind, void *out)
{
	struct object *object = NULL;
	const int r = object_find(session, handle, kind, &object);

	if (r < 0)
		return r;
	if (object->context && object->context->is_withdrawn)
		return refuse(EIO,
			      "the operator has taken %s from tenant %s; close it with its objects",
			      context_name(object->context), session->policy.tenant);
	if (object->context && object->context->is_lost)
		return refuse(EIO, "%s has failed or gone; %s when it is back",
			      context_name(object->context),
			      session->held ? "attach again, or open it again,"
					    : "close it with its objects, and open it again");
	*(void **)out = object;
	return 0;
}

int object_get_optional(const struct context *context, uint32_t handle, Vb__Kind kind, void *out)
{
	struct object *object = NULL;
	const int r = handle ? object_get(context->object.session, handle, kind, &object) : 0;

	if (r < 0)
		return r;
	if (object && object->context != context)
		return refuse(EINVAL, "the %s belongs to another context; make it on the same one",
			      kind_name(kind));
	*(void **)out = object;
	return 0;
}

void object_check_destroyed(const struct object *object, int error)
{
	if (error != 0)
		give_up("%s would not destroy a %s: %s", context_name(object->context),
			kind_name(object->type->kind), strerror(abs(error)));
}

int refuse_declared(const struct object *object)
{
	return refuse(
		EPERM,
		"the %s \"%s\" is in the provision's document, and stays under that name; only deleting the provision removes it",
		kind_name(object->type->kind), object->name);
}
