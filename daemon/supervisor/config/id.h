/* SPDX-License-Identifier: MIT */
/* Users and groups: their names, and lists of them. */
#pragma once

#include <sys/types.h>

#include "daemon/supervisor/config/value.h"

/* An admin is told of a tenant's in one frame. A range counts as two. */
#define CONFIG_MAX_USERS 4096
#define CONFIG_MAX_GROUPS 1024
/* The one above means "no user" to the kernel. */
#define MAX_ID (UINT32_MAX - 1)

/* Zeroes are an empty one. */
struct id_list {
	id_t *ids;
	size_t count;
	/* The first and the last id of each range. "*" is the range of them all. */
	id_t *bounds;
	size_t n_bounds;
};

/* Fields of struct id_list. To read one looks names up, which may block. */
extern const struct value_type value_users, value_groups;

int id_list_add(struct id_list *list, id_t id);
void id_list_clear(struct id_list *list);

/* Whether it has this id other than by "*". */
bool id_list_names(const struct id_list *list, id_t id);
bool id_list_has_everyone(const struct id_list *list);

/* It may block. Returns -EINVAL if there is no such user, and -EIO if the look-up failed. */
int id_find_user(const char *name, id_t *id, struct reason *reason);
