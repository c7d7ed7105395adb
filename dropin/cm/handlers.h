/* SPDX-License-Identifier: MIT */
/* What each of librdmacm's commands does. command.c has their table. */
#pragma once

#include "dropin/cm/marshal.h"
#include "dropin/cm/node.h"
#include "dropin/core/trace.h"

struct command {
	/* The call of librdmacm that writes it, for sentences and the trace. */
	const char *verb;
	struct node *node;
	union cm_command in;
	/* The identifier that it names, if it names one. */
	struct vbi_cm_id *id;
	/* Where the answer goes, and how much of one the caller takes. */
	void *response;
	size_t room;
	/* NULL while the trace is off. A handler adds its arguments, and may set `outcome`. */
	struct trace *trace;
	char outcome[128];
};

#pragma GCC visibility push(hidden)

/* Each returns as libverbsd does: 0, or a negative errno that has a sentence. */
typedef int command_fn(struct command *command);

command_fn on_create_id, on_destroy_id, on_migrate_id, on_set_option;
command_fn on_bind_ip, on_bind, on_listen, on_resolve_ip, on_resolve_addr, on_resolve_route;
command_fn on_query_route, on_query, on_init_qp_attr;
command_fn on_connect, on_accept, on_reject, on_notify, on_disconnect;
command_fn on_join_ip_mcast, on_join_mcast, on_leave_mcast;
command_fn on_get_event, on_write_event, on_resolve_ib_service;

/* Sets vb_last_error(), and gives -error. */
int command_fail(int error, const char *format, ...) _printf_(2, 3) _cold_;

#pragma GCC visibility pop

/* The program gives its pointers as numbers. */
static inline void *pointer_from(uint64_t number)
{
	return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}
