/* SPDX-License-Identifier: MIT */
/* The addresses of QPs and address handles, between the tenant's view and the device's. */
#pragma once

#include "daemon/worker/session/context.h"

/*
 * Checks a client's path, and gives it the device's own port and GID index. `field` is its name in
 * the client's struct.
 */
int path_admit(const struct context *context, struct ibv_ah_attr *path, const char *field);

/* The same, for a caller that has just queried the path's port. */
int path_admit_on_port(const struct context *context, const struct ibv_port_attr *port,
		       struct ibv_ah_attr *path, const char *field);

/* The reverse, for one that the device reports. What is hidden becomes 0. */
void path_show(const struct context *context, struct ibv_ah_attr *path);

/* The refusal for a verb that failed while it was resolving `path`. */
int path_refuse(const struct context *context, int error, const struct ibv_ah_attr *path,
		const char *what);

/* For a type's `describe`. */
void path_describe(const struct ibv_ah_attr *path, struct description *description);
