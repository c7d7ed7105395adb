/* SPDX-License-Identifier: MIT */
/*
 * Two ends of a ping that meet through the connection manager, with no TCP. Calls return an exit
 * status, and have told why if it is not 0. The probe starts as zeroes.
 */
#pragma once

#include "client/ping/probe.h"

/* The initiator's whole part. */
int ping_by_address(struct probe *probe, const char *host, uint16_t port, const struct plan *plan,
		    struct measurement *measurement);

/* The target's. A NULL `host` is every address, and port 0 is any free port. */
int be_pinged_by_address(struct probe *probe, const char *host, uint16_t port);
