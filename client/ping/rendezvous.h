/* SPDX-License-Identifier: MIT */
/*
 * The TCP connection over which two ends of a ping meet. Calls return an exit status, and have
 * told why if it is not 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "client/ping/probe.h"

/* Waits for one peer. A NULL `address` is every address, and port 0 is any free port. */
int rendezvous_accept(const char *address, uint16_t port, int *connection);
int rendezvous_connect(const char *host, uint16_t port, int *connection);

enum rendezvous_step {
	/* From the initiator, and then from the target. */
	STEP_OFFER = 1,
	/* From the initiator: the traffic is over. */
	STEP_DONE = 2,
	/* From the target: its region holds the right bytes. */
	STEP_CHECKED = 3,
};

/* `offer` is NULL except for STEP_OFFER. Only STEP_DONE is awaited without a deadline. */
int rendezvous_send(int connection, enum rendezvous_step step, const struct probe_offer *offer);
int rendezvous_receive(int connection, enum rendezvous_step step, struct probe_offer *offer);
