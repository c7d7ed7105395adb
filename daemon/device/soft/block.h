/* SPDX-License-Identifier: MIT */
/* QP numbers, in blocks that are leased from the supervisor's fabric. */
#pragma once

#include "daemon/device/soft/roster.h"
#include "proto/fabric.h"

/* It lasts as long as the process. */
struct soft_block {
	struct list in_blocks;
	uint32_t number;
	__be64 device;
	/* Places go out in turn, so that a destroyed QP's number stays dead for long. */
	uint32_t n_qps, next_place;
	/* The ends of its circuits. */
	struct list circuits, inlets;
	struct soft_roster roster;
	struct soft_qp *qps[FABRIC_BLOCK_QPS];
};

/* As soft_join() and soft_set_fabric_outdated(). They take the lock. */
void soft_blocks_join(int socket);
void soft_blocks_set_outdated(bool is_outdated);

/* Sends the fabric a request. -EAGAIN if its socket is full. */
int soft_fabric_ask(const Vb__Fabric__ToFabric *request);

/* The block of a 24-bit QP number, or NULL if this process has not leased it. */
struct soft_block *soft_block_of(uint32_t qp_num);

/* May be NULL. Only the place in the block counts. */
static inline struct soft_qp *soft_block_qp(const struct soft_block *block, uint32_t qp_num)
{
	return block->qps[qp_num % FABRIC_BLOCK_QPS];
}

/* Asks the fabric for a circuit. The answer goes to soft_circuit_connected(). */
int soft_block_connect(const struct soft_block *block, uint32_t target);

/* Asks the fabric for the block's roster. The answer goes to soft_roster_take(). */
int soft_block_ask_roster(const struct soft_block *block, uint64_t serial);

/*
 * Give the fabric this process's filter of multicast groups. The first gives up the lock until the
 * fabric has it. The second cannot fail, since a filter that stays too wide loses nothing.
 */
int soft_blocks_widen_filter(uint64_t bits);
void soft_blocks_narrow_filter(uint64_t bits);

/* Sets the QP's number and block. It gives up the lock while it waits for the fabric. */
int soft_number_assign(struct soft_qp *qp);
void soft_number_release(const struct soft_qp *qp);
