/* SPDX-License-Identifier: MIT */
/* The library's side of the worker's objects, and the way from a handle to one. */
#pragma once

#include "lib/core/session.h"

/* The first member of each. */
struct object {
	const struct object_type *type;
	struct vb_session *session;
	/* NULL for a buffer. */
	struct vb_context *context;
	uint32_t handle;
	/* The worker has destroyed its side, and may give the handle to another object. */
	bool is_gone;
	enum vb_support support;
	/* NULL, unless a held session keeps it under this. Under `control`. */
	char *name;
	/* Its context's list or its session's. There it comes after everything that it uses. */
	struct list *owner;
	struct list in_owner;
};

/* An object that a held session has kept, as the worker describes it to the next client. */
struct kept {
	const Vb__Kept *wire;
	struct vb_session *session;
	/* What the description names, or NULL. */
	struct vb_context *context;
	struct vb_pd *pd;
	/* The descriptor that came with it, or -1. */
	int fd;
};

/* All that differs by kind of object. connect/held.c lists the kinds. */
struct object_type {
	Vb__Kind kind;
	/* Destroys the worker's objects that the library made for this one, and that use it. */
	int (*destroy_hidden)(struct object *object);
	/* Frees our side, however far its creation got. The worker's is gone. */
	void (*release)(struct object *object);
	/* Makes our side at an attach. The caller adopts `*out`, or releases it after a failure. */
	int (*restore)(const struct kept *kept, void **out);
	/* Puts the object in an asynchronous event that is about it, and writes the reason. */
	void (*explain_event)(struct object *object, const char *meaning, struct vb_event *event);
	/* The number by which a sentence knows it. */
	uint32_t (*number)(const void *object);
};

/* Defines WORD_object_type. It takes every operation, so a kind that lacks one does not compile. */
#define DEFINE_OBJECT_TYPE(word, KIND, destroy_hidden, release, restore, explain_event, number) \
	const struct object_type word##_object_type = {                                         \
		VB__KIND__KIND_##KIND, destroy_hidden, release, restore, explain_event, number  \
	}

/* The operations of a kind that has nothing special to do. For `number`, it is object_handle(). */
int object_hides_nothing(struct object *object);
void object_free(struct object *object);
int object_is_never_kept(const struct kept *kept, void **out);
void object_has_no_events(struct object *object, const char *meaning, struct vb_event *event);

/* For a description that cannot be right. */
static inline int fail_bad_kept(const struct kept *kept)
{
	return fail(
		EPROTO,
		"the held session has an object of kind %d that this library cannot make out; upgrade libverbsd",
		kept->wire->kind);
}

static inline const struct object_entry *object_entry(const struct object_table *table,
						      uint32_t index)
{
	const struct object_entry *chunk = table->chunks[index >> OBJECT_CHUNK_BITS];

	return chunk ? &chunk[index % (1 << OBJECT_CHUNK_BITS)] : NULL;
}

/* The object whose handle has this index, or NULL. Takes no lock. */
static inline struct object *object_at(const struct object_table *table, uint32_t index)
{
	const struct object_entry *entry = object_entry(table, index);

	return entry ? entry->object : NULL;
}

/*
 * NULL if it has been destroyed. Takes no lock, and so does not read the object in the entry: that
 * may be a later one, which another thread is freeing.
 */
static inline struct object *object_find(const struct object_table *table, uint32_t handle)
{
	const struct object_entry *entry = object_entry(table, handle_index(handle));
	struct object *object = entry ? entry->object : NULL;

	return object && entry->handle == handle ? object : NULL;
}

/* The same, and NULL too if it is of another kind. */
void *object_lookup(const struct vb_session *session, uint32_t handle,
		    const struct object_type *type);

void object_init(struct object *object, const struct object_type *type, struct vb_session *session,
		 struct vb_context *context, struct list *owner);

/* Takes the handle that the worker gave, and joins its owner. */
int object_adopt(struct object *object, uint32_t handle);

/* The same for a new one. If that fails, the worker's is destroyed, and ours is the caller's. */
int object_adopt_new(struct object *object, uint32_t handle);

/* Destroys the worker's object, if it is still there. One that hides others needs `control`. */
int object_destroy_in_worker(struct object *object);
/* The same, and releases ours. */
int object_destroy(struct object *object);

/* Releases ours alone: it was never adopted, or the session has ended. */
void object_release(struct object *object);
void object_release_all(struct list *owner);

/* For _cleanup_() on a pointer to any of the objects. */
static inline void object_releasep(void *pointer)
{
	if (*(void **)pointer)
		object_release(*(void **)pointer);
}

/* Destroys an object of the worker's that has no side here. */
int handle_destroy(struct vb_session *session, Vb__Kind kind, uint32_t handle);

/* The handle of any of the objects, or 0 for NULL. */
static inline uint32_t object_handle(const void *object)
{
	return object ? ((const struct object *)object)->handle : 0;
}
