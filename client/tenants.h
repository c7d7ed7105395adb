/* SPDX-License-Identifier: MIT */
#pragma once

#include <verbsd/admin.h>

/* A table of use against limits. `tenants` ends with NULL. */
void print_tenants(const struct vb_tenant_info *const *tenants);
