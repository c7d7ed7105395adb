/* SPDX-License-Identifier: MIT */
/* What all of a session's objects share: a handle, a receipt, and the objects that they use. */
#pragma once

#include <infiniband/verbs.h>

#include "daemon/worker/core/receipt.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/session/object_lock.h"
#include "daemon/worker/session/session.h"
#include "proto/inventory.pb-c.h"

#define OBJECT_MAX_PARENTS 4

struct object;

struct call;
struct sweep;

/*
 * An object uses only those of lower ranks. So a held session's next client learns of them in this
 * order, and a device that has gone gets them back in the reverse.
 */
enum rank {
	RANK_BUFFER,
	RANK_CONTEXT,
	/* A PD, a thread domain or a completion channel. */
	RANK_ON_CONTEXT,
	RANK_PARENT_DOMAIN,
	/* An MR, a CQ, an SRQ or an address handle. */
	RANK_ON_DOMAIN,
	RANK_QP,
	/* In the device, a bound memory window uses an MR and perhaps a QP. */
	RANK_WINDOW,
	RANKS,
};

/* When a device has gone, each step is done to all its objects before the next. */
enum loss_step {
	/* End its work, and pass on the last completions. */
	LOSS_STOP,
	/* Destroy what it has in the device. */
	LOSS_RELEASE,
	/* No verb leads to the device any more. Complete the work that it never will. */
	LOSS_FLUSH,
	/* Tell the supervisor, which may take its time. */
	LOSS_REPORT,
};

/* An entry of `verbsctl show`, and room for what it points to. */
struct description {
	Vb__ObjectInfo info;
	union ibv_gid local_gid, peer_gid;
};

/* All that differs between kinds of object. An operation with nothing to do is NULL. */
struct object_type {
	Vb__Kind kind;
	size_t size;
	enum rank rank;
	/* The tenant is charged one of these for each. */
	Vb__Resource resource;
	/*
	 * Undoes what was done, however far the creation got. First it pauses the pollers that can
	 * reach the object. It frees neither the object nor what object_new() and object_use()
	 * took. Never NULL.
	 */
	void (*finish)(struct object *object);
	/* Adds what is particular to the kind. */
	void (*describe)(struct object *object, struct description *description);
	/* Its device has gone, and its context's pollers are paused. `finish` is still to come. */
	void (*lose)(struct object *object, enum loss_step step);
	/* The policy has changed: stops the object if that forbids it. See verbs/withdrawal.h. */
	void (*review)(struct object *object, struct sweep *sweep);

	/* The rest is for held sessions. Refuses a name, or returns 0. NULL refuses every name. */
	int (*check_keep)(const struct object *object);
	/* The client has gone, and the pollers are paused: drops what that client could reach. */
	void (*detach)(struct object *object);
	/* Adds what the next client must know. NULL, or false with nothing added, leaves it out. */
	bool (*attach)(struct object *object, struct call *call, Vb__Kept *kept);
};

/*
 * Goes around a type's initializer, which names every member and ends with a comma. The macro then
 * has all its arguments, so a type that omits an operation does not compile.
 */
#define OBJECT_TYPE(kind, size, rank, resource, finish, describe, lose, review, check_keep, \
		    detach, attach, end)                                                    \
	kind, size, rank, resource, finish, describe, lose, review, check_keep, detach, attach, end
/* Nor does one that names another twice in its place. */
#pragma GCC diagnostic error "-Woverride-init"

/* The first member of each. */
struct object {
	const struct object_type *type;
	struct session *session;
	/* NULL for a buffer. */
	struct context *context;
	uint32_t handle;
	Vb__Support support;
	/* How many objects use this one. */
	uint32_t users;
	struct object_lock lock;
	struct object *parents[OBJECT_MAX_PARENTS];
	struct amounts receipt;
	/* NULL, unless a held session keeps it under this name. */
	char *name;
	/* The name is the document's, and stays. */
	bool is_declared;
};

/*
 * Makes a zeroed object with a handle, and charges for it: one of its type's resource, and `extra`,
 * which may be NULL. It uses `parent`, if there is one, and is in the same context. `out` points to
 * a pointer of its type. The request has its write lock.
 */
int object_new(struct session *session, const struct object_type *type, void *parent,
	       const struct amounts *extra, void *out);

/* Keeps `parent`, which may be NULL, from being destroyed before the object. */
void object_use(struct object *object, void *parent);

/* Undoes that. */
void object_stop_using(struct object *object, void *parent);

void object_free(struct object *object);

/* For _cleanup_() on a pointer to any of the objects. */
static inline void object_freep(void *pointer)
{
	if (*(void **)pointer)
		object_free(*(void **)pointer);
}

/* The object, if it is one and of that kind, or else NULL. */
static inline void *object_as(const struct object *object, Vb__Kind kind)
{
	return object && object->type->kind == kind ? (void *)object : NULL;
}

/* The session's first object of that kind from place `*index` on, as for handle_next(). */
void *object_next(const struct session *session, Vb__Kind kind, uint32_t *index);

/* objects_for_each(qp, session, QP). The body may destroy objects. */
#define objects_for_each(each, session, KIND)                                       \
	for (uint32_t each##_index = 1;                                             \
	     ((each) = object_next(session, VB__KIND__KIND_##KIND, &each##_index)); \
	     each##_index++)

/* A `check_keep` for a kind whose objects can all be kept. */
int object_keep_any(const struct object *object);

/* The object that a client's handle names, with a read lock, or a refusal. */
int object_find(const struct session *session, uint32_t handle, Vb__Kind kind, void *out);

/* The same for a request that needs the object's device, which must not have gone. */
int object_get(const struct session *session, uint32_t handle, Vb__Kind kind, void *out);

/* As object_get(), for one that must be in `context`. Handle 0 gives NULL. */
int object_get_optional(const struct context *context, uint32_t handle, Vb__Kind kind, void *out);

/* An object that the device does not let go of can only be released by the process's exit. */
void object_check_destroyed(const struct object *object, int error);

/* The refusal for a change to an object of the document's. */
int refuse_declared(const struct object *object);
