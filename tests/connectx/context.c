/* SPDX-License-Identifier: MIT */
#include "tests/connectx/context.h"

#include <stdlib.h>

#include "tests/connectx/engine.h"
#include "tests/connectx/fabric.h"
#include "tests/connectx/port.h"

#define HANDLES (1U << HANDLE_BITS)
#define DESCRIPTORS 65536

static struct context *_Atomic contexts[DESCRIPTORS];
static struct object *objects[HANDLES];
static struct list kinds[KINDS];

struct list *objects_of(enum kind kind)
{
	if (!kinds[kind].next)
		list_init(&kinds[kind]);
	return &kinds[kind];
}

void *object_new(struct context *context, enum kind kind, size_t size)
{
	static uint32_t handle;
	struct object *object;

	for (uint32_t tries = 0; objects[handle = (handle + 1) % HANDLES]; tries++)
		if (tries == HANDLES)
			return NULL;
	object = calloc(1, size);
	if (!object)
		return NULL;
	*object = (struct object){ .kind = kind, .handle = handle, .context = context };
	list_append(objects_of(kind), &object->in_kind);
	objects[handle] = object;
	return object;
}

void object_use(struct object *user, struct object *used)
{
	user->uses[user->n_uses++] = used;
	used->n_users++;
}

int object_destroy(struct object *object, uint32_t *n_events)
{
	if (object->n_users > 0)
		return -EBUSY;
	if (n_events && object->n_events > 0)
		*n_events = object->n_events -
			    events_withdraw(&object->context->async, object->user_handle);
	if (object->release)
		object->release(object);
	while (object->n_uses > 0)
		object->uses[--object->n_uses]->n_users--;
	objects[object->handle] = NULL;
	list_remove(&object->in_kind);
	free(object);
	return 0;
}

int object_destroy_handle(const struct command *command, enum kind kind, uint32_t handle,
			  uint32_t *n_events)
{
	struct object *object = object_get(command, kind, handle);

	return object ? object_destroy(object, n_events) : -EINVAL;
}

void *object_get(const struct command *command, enum kind kind, uint32_t handle)
{
	struct object *object = handle < HANDLES ? objects[handle] : NULL;

	if (object && object->kind == kind && object->context == command->context)
		return object;
	complain("a command has the handle %u, which is no object of kind %d in its context",
		 handle, kind);
	return NULL;
}

uint32_t object_number(const struct object *object)
{
	return fabric_number(object->handle);
}

void *object_find(enum kind kind, uint32_t number)
{
	struct object *object = objects[number % HANDLES];

	return object && object->kind == kind && object_number(object) == number ? object : NULL;
}

void object_raise(struct object *object, enum ibv_event_type type)
{
	object->n_events++;
	events_put(&object->context->async,
		   &(struct ib_uverbs_async_event_desc){ object->user_handle, type });
}

struct context *context_find(int fd)
{
	return fd >= 0 && fd < DESCRIPTORS ? contexts[fd] : NULL;
}

bool context_is_open(int fd)
{
	return context_find(fd) != NULL;
}

int context_open(const struct command *command)
{
	struct ib_uverbs_get_context_resp *out = command->out;
	struct context *context;
	int r = command->fd < DESCRIPTORS ? engine_start() : -EMFILE;

	if (r < 0)
		return r;
	context = calloc(1, sizeof(*context));
	r = context ? events_open(&context->async, sizeof(struct ib_uverbs_async_event_desc))
		    : -ENOMEM;
	if (r < 0) {
		free(context);
		return r;
	}
	context->fd = command->fd;
	contexts[context->fd] = context;

	out->async_fd = (uint32_t)context->async.reader;
	out->num_comp_vectors = 8;
	device_describe_to_provider(command->mlx5_out);
	return 0;
}

void context_close(struct context *context)
{
	struct object *object;

	for (enum kind kind = 0; kind < KINDS; kind++)
		list_for_each(object, objects_of(kind), in_kind)
			if (object->context == context)
				object_destroy(object, NULL);
	contexts[context->fd] = NULL;
	events_close(&context->async);
	free(context);
}

int pd_alloc(const struct command *command)
{
	const struct object *pd = object_new(command->context, KIND_PD, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp *out = command->out;
	struct mlx5_ib_alloc_pd_resp *mlx5_out = command->mlx5_out;

	if (!pd)
		return -ENOMEM;
	out->pd_handle = pd->handle;
	mlx5_out->pdn = object_number(pd);
	return 0;
}

int pd_dealloc(const struct command *command)
{
	const struct ib_uverbs_dealloc_pd *in = command->in;

	return object_destroy_handle(command, KIND_PD, in->pd_handle, NULL);
}
