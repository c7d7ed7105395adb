/* SPDX-License-Identifier: MIT */
/* The pages of the admin protocol's listings. */
#pragma once

#include "daemon/supervisor/supervisor.h"
#include "proto/admin.pb-c.h"

/* These send the page at `cursor` without waiting, and return as frame_send() does. */
int listing_send_sessions(struct supervisor *supervisor, uint64_t cursor, int connection);
int listing_send_tenants(struct supervisor *supervisor, uint64_t cursor, int connection);
