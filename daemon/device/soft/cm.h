/* SPDX-License-Identifier: MIT */
/*
 * The soft devices' connection manager, which answers as the kernel's does on RoCE. One thread uses
 * it. Its operations, and the functions here, take the lock.
 */
#pragma once

#include "daemon/device/provider/cm.h"
#include "proto/link.h"

/* A process has one at a time. The policy says which soft devices it serves, and outlasts it. */
int soft_cm_open(const Vb__Link__Policy *policy, struct cm **cm);

enum soft_claim {
	SOFT_CLAIMS_NOT,
	/* One of the machine's addresses, which a real device may have too. */
	SOFT_CLAIMS_ALSO,
	/* A loopback address, or a soft device's own GID. */
	SOFT_CLAIMS_ALONE,
};

/* Whether soft devices have an address. */
enum soft_claim soft_cm_claim(const union cm_address *address);

/* Undoes the `listen` that has just worked, or else the `bind`. */
void soft_cm_retract(uint32_t number);

/* Acts on the faults that are now in force. Unlike the rest, it needs the lock. */
void soft_cm_take_faults(void);
