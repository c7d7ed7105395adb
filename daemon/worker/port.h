/* SPDX-License-Identifier: MIT */
/* Ports, and the paths that lead out of them. */
#pragma once

#include "daemon/worker/context.h"

int port_query(const struct context *context, uint32_t port, struct ibv_port_attr *attr);

/* Checks the address of a QP or an address handle. `field` is its name in the client's struct. */
int port_check_path(const struct context *context, const struct ibv_ah_attr *path,
		    const char *field);

/* The refusal for a verb that failed while it was resolving `path`. */
int port_refuse_path(const struct context *context, int error, const struct ibv_ah_attr *path,
		     const char *what);
