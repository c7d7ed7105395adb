/* SPDX-License-Identifier: MIT */
/* CQs and completion channels. */
#pragma once

#include <infiniband/mlx5dv.h>

#include "tests/connectx/context.h"

struct channel {
	struct object object;
	struct events events;
};

struct cq {
	struct object object;
	struct channel *channel;
	/* Both are the program's memory. `size` is a power of two. */
	struct mlx5_cqe64 *entries;
	__be32 *record;
	uint32_t size;

	/* How many CQEs it has written, and had written with the last solicited one. */
	uint32_t produced, solicited;
	bool is_overrun;
	/* What the program last wrote to arm it, if that is still in force. */
	bool is_armed;
	uint32_t arm;
	uint32_t n_notifications;
};

/* `opcode` is an MLX5_CQE. An error counts as solicited. */
void cq_push(struct cq *cq, const struct mlx5_cqe64 *cqe, uint8_t opcode, bool is_solicited);
/* Writes a completion event if one is due. */
void cq_notify(struct cq *cq);

int channel_create(const struct command *command);
int cq_create(const struct command *command);
int cq_create_ex(const struct command *command);
int cq_resize(const struct command *command);
int cq_destroy(const struct command *command);
