/* SPDX-License-Identifier: MIT */
/*
 * Circuits: the sockets that carry requests from a block of one process to a block of another, and
 * the replies back. The responding end is called an inlet.
 *
 * A block asks the fabric for a circuit, a QP sends on it, and what comes back drives that QP. So
 * this module, block.c and requester.c call each other.
 */
#pragma once

#include "daemon/device/soft/qp.h"

/* The requesting end. */
struct soft_circuit {
	/* It has no descriptor until the fabric has answered. */
	struct soft_watch watch;
	struct soft_block *block;
	uint32_t target;
	struct list in_circuits;
	/* The QPs that use it, and those of them that are waiting for their turn to send. */
	struct list users, waiters;
	/* Requests sent, and requests answered. */
	uint64_t progress;
	uint32_t unanswered;
	bool full;
	/* It has been full for so long that UC and UD no longer wait. */
	bool stuck;
};

/*
 * Makes the circuit to the request's target the QP's circuit, and sends on it. Returns 0, -EAGAIN
 * if the circuit cannot take the packet yet, -EFAULT if a page of the data has gone, or another
 * error if there can be no circuit.
 */
int soft_circuit_send(struct soft_qp *qp, const struct soft_request *request,
		      const struct soft_payload *data);

/* The QP is run again when its circuit has room. */
void soft_circuit_wait(struct soft_qp *qp);

/* Takes the replies that have come on its circuit, if it has one. */
void soft_circuit_catch_up(const struct soft_qp *qp);

/* Harmless if the QP has no circuit. */
void soft_circuit_leave(struct soft_qp *qp);

/* Takes over the fabric's answer to a request for a circuit: a descriptor, or -1. */
void soft_circuit_connected(struct soft_block *block, uint32_t target, int fd);

/* Gives up the block's circuits that the fabric has not answered. */
void soft_circuit_abandon(struct soft_block *block);

/* Takes over `fd`. It replaces any earlier circuit from the same source. */
void soft_inlet_open(struct soft_block *block, uint32_t source, int fd);
