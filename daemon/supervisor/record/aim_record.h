/* SPDX-License-Identifier: MIT */
/* Where a QP is aimed, for the next supervisor. */
#pragma once

#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/record/slots.h"

struct route {
	uint8_t source[16], target[16];
	uint8_t is_loopback;
};

/* See Aim in link.proto. Members are only added, at the end. */
struct aim_record {
	/* 0 in a slot that is free. */
	uint64_t session;
	uint32_t handle, qp_num, dest_qp_num;
	char device[CONFIG_NAME_SIZE];
	uint8_t n_routes;
	struct route routes[LINK_MAX_ROUTES];
	/* By CLOCK_MONOTONIC: when the QP was made, and when it got its `dest_qp_num`. */
	uint64_t made_at, aimed_at;
	/* Its connection has ended, so its peer's number may belong to a new QP by now. */
	uint8_t is_disconnected;
};

static_assert(offsetof(struct aim_record, routes) == 85 && sizeof(struct route) == 33 &&
		      offsetof(struct aim_record, made_at) == 152 &&
		      sizeof(struct aim_record) <= SLOT_BYTES,
	      "the layout outlives this program");
