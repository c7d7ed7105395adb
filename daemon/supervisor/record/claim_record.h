/* SPDX-License-Identifier: MIT */
/* A port that an identifier has, for the next supervisor. */
#pragma once

#include <assert.h>

#include "daemon/supervisor/record/slots.h"

/* See Claim in link.proto. Members are only added, at the end. */
struct claim_record {
	/* 0 in a slot that is free. */
	uint64_t session;
	uint32_t handle;
	uint16_t port;
	uint8_t has_address;
	uint8_t address[16];
};

static_assert(offsetof(struct claim_record, address) == 15, "the layout outlives this program");
