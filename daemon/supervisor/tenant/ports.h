/* SPDX-License-Identifier: MIT */
/*
 * Which of the connection manager's ports are whose.
 *
 * A tenant **names** the ports that its own `ports` lists. A provision that just has its parent's
 * names none. A named port is closed to the tenants that do not name it, with two exceptions for a
 * family: a provision may use what its parent names, and takes what it names itself from its
 * parent.
 */
#pragma once

#include "daemon/supervisor/config/policy.h"
#include "daemon/supervisor/tenant/tenant.h"

/* Where ports are picked if `ports` does not say. It is the kernel's default for that. */
#define EPHEMERAL_PORTS ((struct port_range){ 32768, 60999 })

bool tenant_names_ports(const struct tenant *tenant);
bool tenant_names_port(const struct tenant *tenant, uint32_t port);

/* Those that its `ports` allows, and that are not closed to it. */
void tenant_find_open_ports(const struct tenant *tenant, struct port_set *open);

/* Says why a port is not among those, and returns a negative errno. */
int tenant_refuse_port(const struct tenant *tenant, uint32_t port, struct refusal *refusal);

void tenants_find_source_ports(const struct tenants *tenants, struct source_ports *sources);
