/* SPDX-License-Identifier: MIT */
/* Contexts, what all their objects share, and PDs. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "base/list.h"
#include "tests/connectx/event.h"
#include "tests/connectx/host.h"

struct context {
	int fd;
	struct events async;
};

/* One command. The buffers are longer than any struct of the ABI, and padded with zeroes. */
struct command {
	int fd;
	struct context *context;
	/* The parts that every driver has, and those of mlx5. */
	const void *in, *mlx5_in;
	void *out, *mlx5_out;
};

/* An object uses only those of later kinds. */
enum kind {
	KIND_AH,
	KIND_MW,
	KIND_QP,
	KIND_MR,
	KIND_SRQ,
	KIND_CQ,
	KIND_CHANNEL,
	KIND_PD,
	KINDS
};

/* The first member of each. Handles are unique in the process, and are reused as late as can be. */
struct object {
	enum kind kind;
	uint32_t handle;
	struct context *context;
	struct list in_kind;
	/* How the program knows it in events, and how many asynchronous ones it has had. */
	uint64_t user_handle;
	uint32_t n_events;

	struct object *uses[4];
	unsigned int n_uses, n_users;
	/* If not NULL, it runs just before the object is freed. */
	void (*release)(struct object *object);
};

/* `size` is that of the whole struct. NULL if there is no room. */
void *object_new(struct context *context, enum kind kind, size_t size);
void object_use(struct object *user, struct object *used);
/* -EBUSY if another uses it. `n_events` may be NULL, and gets the number of those that were read.
 */
int object_destroy(struct object *object, uint32_t *n_events);
/* The same by a command's handle. */
int object_destroy_handle(const struct command *command, enum kind kind, uint32_t handle,
			  uint32_t *n_events);

/* By a command's handle. If there is none, it complains and returns NULL. */
void *object_get(const struct command *command, enum kind kind, uint32_t handle);
/* By the number that the whole device knows it by, or NULL. */
void *object_find(enum kind kind, uint32_t number);
uint32_t object_number(const struct object *object);
struct list *objects_of(enum kind kind);

void object_raise(struct object *object, enum ibv_event_type type);

/* It needs no lock. */
bool context_is_open(int fd);
struct context *context_find(int fd);
void context_close(struct context *context);

int context_open(const struct command *command);
int pd_alloc(const struct command *command);
int pd_dealloc(const struct command *command);
