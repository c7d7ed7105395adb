/* SPDX-License-Identifier: MIT */
/* What the configuration says of a tenant, as the Policy that its workers get. */
#pragma once

#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/config/port_set.h"

#define POLICY_MAX_SOURCE_RANGES 16

/* See `source_ports` in link.proto. */
struct source_ports {
	struct port_range ranges[POLICY_MAX_SOURCE_RANGES];
	size_t count;
};

/* The result is for free(), or NULL. It points into both arguments. */
Vb__Link__Policy *policy_new(const struct config *config, const struct tenant_config *tenant);

/* `message` is from policy_new(). */
void policy_set_source_ports(Vb__Link__Policy *message, const struct source_ports *sources);
