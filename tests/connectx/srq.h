/* SPDX-License-Identifier: MIT */
/* SRQs. */
#pragma once

#include "tests/connectx/context.h"
#include "tests/connectx/queue.h"

/* Its WQEs are a linked list, since they complete in any order. */
struct srq {
	struct object object;
	struct queue queue;
	uint16_t head;
	/* Not 0: raise an event when fewer receives than this are left. */
	uint32_t limit;
};

/* Takes the first receive, and returns its index. There must be one. */
uint16_t srq_take(struct srq *srq);

int srq_create(const struct command *command);
int srq_modify(const struct command *command);
int srq_query(const struct command *command);
int srq_destroy(const struct command *command);
