/* SPDX-License-Identifier: MIT */
/* Devices, and contexts on them. */
#pragma once

#include "lib/core/object.h"
#include "lib/memory/implicit.h"
#include "lib/verbs/event_pipe.h"
#include "lib/verbs/submitter.h"

struct vb_device {
	char name[IBV_SYSFS_NAME_MAX];
	__be64 guid;
	int numa_node;
	/* The N of uverbsN. -1 from a worker of release 1.0. */
	int node;
	enum ibv_node_type node_type;
	bool soft;
};

struct vb_context {
	struct object object;
	struct vb_device device;
	struct ibv_device_attr attr;
	struct ibv_odp_caps native_odp;
	uint64_t timestamp_mask, clock_khz;
	int comp_vectors;
	/* The daemon has said so once. librdmacm asks twice for each connection. */
	atomic_bool lacks_ece;
	struct event_pipe events;
	struct submitter submitter;
	struct list objects;
	struct implicits implicits;
};

extern const struct object_type context_object_type;

void context_init_object(struct vb_context *context, struct object *object,
			 const struct object_type *type);

/* Zeroed heap for an object of the context. NULL, with a sentence, if there is none. */
void *context_new_object(struct vb_context *context, size_t size, const struct object_type *type);

/* Fails unless `object`, the argument called `what`, is NULL or belongs to the context. */
int context_check_owns(const struct vb_context *context, const void *object, const char *what);

/* Makes a call whose answer is `created`, and adopts the object into its context. */
int context_create(struct object *object, struct call *call);

/* object_destroy() for a CQ, a QP or an SRQ, whose unread events go too. `channel` may be NULL. */
int object_destroy_with_events(struct object *object, struct event_pipe *channel);
