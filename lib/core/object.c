/* SPDX-License-Identifier: MIT */
#include "lib/core/object.h"

#include "base/lock.h"

#define CHUNK_ENTRIES (1 << OBJECT_CHUNK_BITS)

static bool table_add(struct object_table *table, struct object *object)
{
	const uint32_t index = handle_index(object->handle);
	struct object_entry *chunk;

	SCOPED_LOCK(&table->lock);

	chunk = table->chunks[index / CHUNK_ENTRIES];
	if (!chunk) {
		chunk = calloc(CHUNK_ENTRIES, sizeof(*chunk));
		if (!chunk)
			return false;
		table->chunks[index / CHUNK_ENTRIES] = chunk;
	}
	chunk[index % CHUNK_ENTRIES].handle = object->handle;
	chunk[index % CHUNK_ENTRIES].object = object;
	return true;
}

/* The worker may already have given its place to another thread's new object. */
static void table_remove(struct object_table *table, const struct object *object)
{
	const uint32_t index = handle_index(object->handle);

	SCOPED_LOCK(&table->lock);

	if (object_at(table, index) == object)
		table->chunks[index / CHUNK_ENTRIES][index % CHUNK_ENTRIES].object = NULL;
}

void object_init(struct object *object, const struct object_type *type, struct vb_session *session,
		 struct vb_context *context, struct list *owner)
{
	*object = (struct object){
		.type = type,
		.session = session,
		.context = context,
		.support = VB_NATIVE,
		.owner = owner,
	};
	list_init(&object->in_owner);
}

int handle_destroy(struct vb_session *session, Vb__Kind kind, uint32_t handle)
{
	Vb__Destroy destroy = VB__DESTROY__INIT;
	CALL(.request = REQUEST(DESTROY, destroy, &destroy));

	destroy.kind = kind;
	destroy.handle = handle;
	return session_call(session, &call);
}

int object_adopt(struct object *object, uint32_t handle)
{
	SCOPED_LOCK(&object->session->control);

	object->handle = handle;
	if (!table_add(&object->session->objects, object)) {
		object->handle = 0;
		return fail_no_memory();
	}
	list_append(object->owner, &object->in_owner);
	return 0;
}

int object_adopt_new(struct object *object, uint32_t handle)
{
	if (object_adopt(object, handle) == 0)
		return 0;
	(void)handle_destroy(object->session, object->type->kind, handle);
	return fail_no_memory();
}

void *object_lookup(const struct vb_session *session, uint32_t handle,
		    const struct object_type *type)
{
	struct object *object = object_find(&session->objects, handle);

	return object && object->type == type ? object : NULL;
}

int object_destroy_in_worker(struct object *object)
{
	int r;

	if (object->is_gone)
		return 0;
	r = object->type->destroy_hidden(object);
	if (r >= 0)
		r = handle_destroy(object->session, object->type->kind, object->handle);
	if (r < 0)
		return r;
	table_remove(&object->session->objects, object);
	object->is_gone = true;
	return 0;
}

int object_destroy(struct object *object)
{
	const int r = object_destroy_in_worker(object);

	if (r == 0)
		object_release(object);
	return r;
}

void object_release(struct object *object)
{
	SCOPED_LOCK(&object->session->control);

	if (object->handle && !object->is_gone)
		table_remove(&object->session->objects, object);
	list_remove(&object->in_owner);
	free(object->name);
	object->type->release(object);
}

void object_release_all(struct list *owner)
{
	while (!list_is_empty(owner))
		object_release(container_of(owner->prev, struct object, in_owner));
}

int object_hides_nothing(_unused_ struct object *object)
{
	return 0;
}

void object_free(struct object *object)
{
	free(object);
}

int object_is_never_kept(const struct kept *kept, _unused_ void **out)
{
	return fail_bad_kept(kept);
}

void object_has_no_events(_unused_ struct object *object, _unused_ const char *meaning,
			  _unused_ struct vb_event *event)
{
}
