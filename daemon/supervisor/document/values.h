/* SPDX-License-Identifier: MIT */
/* The keys of one of a document's objects. */
#pragma once

#include "daemon/supervisor/document/field.h"

/* A zero or an empty name was not given. It has no padding, so equal values have equal bytes. */
struct object_values {
	char name[CONFIG_NAME_SIZE], device[CONFIG_NAME_SIZE];
	char td[CONFIG_NAME_SIZE], send_cq[CONFIG_NAME_SIZE], recv_cq[CONFIG_NAME_SIZE];
	/* A Vb__Kind. */
	uint64_t type;
	uint64_t size, access, huge, entries, qp_type, signal_all;
	uint64_t max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

/* `values` starts as zeroes. This fills in defaults, and does not follow references. */
int object_values_read(const struct field *object, struct object_values *values,
		       struct reason *reason);

/* As a JSON object, in the canonical form. */
void object_values_print(const struct object_values *values, FILE *stream);
