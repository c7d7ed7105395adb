/* SPDX-License-Identifier: MIT */
/* What a daemon says of the device under test. */
#pragma once

#include "base/text.h"
#include "client/core/command.h"

struct survey {
	/* 0, or a negative errno: -ETIMEDOUT if it got stuck, and -ETIME if time ran out. */
	int error;
	char reason[TEXT_MAX_BYTES];
	bool was_admitted;
	char tenant[TEXT_NAME_SIZE];

	char device[TEXT_NAME_SIZE];
	bool is_soft, is_iwarp, has_paging;
	struct ibv_device_attr_ex attr;
	struct ibv_port_attr first_port;
};

/* A NULL `device` is the daemon's default. */
struct survey survey_take(const char *socket, const char *device);

/* Adds the host and the device to the report. */
void survey_report(const struct survey *survey);
