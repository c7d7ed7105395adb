/* SPDX-License-Identifier: MIT */
/* Memory keys: MRs and memory windows, and the check of each access. */
#pragma once

#include <infiniband/mlx5dv.h>

#include "tests/connectx/context.h"

/* No key is ever 0. Software that means a work request to fail says so by using it. */
#define KEY_ON_PURPOSE 0

/* An access of the device to memory. */
struct access {
	const struct object *pd;
	/* The QP's number and type. */
	uint32_t qp;
	enum ibv_qp_type transport;
	/* A bit of enum ibv_access_flags, or 0 for a local read. */
	unsigned int needs;
	/* A bit of enum ibv_odp_transport_cap_bits. */
	uint32_t operation;
	/* An MR went away or changed while the WQE was queued, so a bad key is nobody's fault. */
	bool is_excused;
};

/*
 * Finds the process's address for `length` bytes at `iova`, or returns false. A bad local key is a
 * complaint. A bad remote key is not, since no software at this end could have stopped it.
 */
bool key_translate(const struct access *access, uint32_t key, uint64_t iova, uint64_t length,
		   uint64_t *address);
/* The memory at an address that key_translate() gave is not there. */
void key_note_missing(uint32_t key);

/* Executes a UMR WQE, which binds or invalidates a window. */
bool window_modify(const struct access *access, const struct mlx5_wqe_ctrl_seg *wqe);
/* For a send with invalidation. */
bool window_invalidate(const struct access *access, uint32_t key);

int mr_register(const struct command *command);
int mr_reregister(const struct command *command);
int mr_deregister(const struct command *command);
int mr_advise(const struct command *command, uint32_t pd_handle, uint64_t advice,
	      const struct ib_uverbs_sge *list, size_t count);
int window_alloc(const struct command *command);
int window_dealloc(const struct command *command);
