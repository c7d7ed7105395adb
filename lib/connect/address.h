/* SPDX-License-Identifier: MIT */
/* Addresses as programs write them: "HOST:PORT". */
#pragma once

#include <netdb.h>

#include "lib/core/session.h"
#include "proto/cm.h"

/* A name may stand for more. Those past this many are not tried. */
#define MAX_CANDIDATES 16

/* What an address may mean. IPv4 comes first, so that both ends choose alike for one name. */
struct candidates {
	size_t count;
	union cm_address of[MAX_CANDIDATES];
};

/* With no host, a `local` address is every address of both families, and any other is refused. */
int address_look_up(const char *text, bool local, struct candidates *candidates);

/* Both write at most VB_ADDRESS_SIZE bytes. `host` has no brackets. */
void address_join(char *text, const char *host, uint16_t port);
void address_format(char *text, const union cm_address *address);
