/* SPDX-License-Identifier: MIT */
/* Describing provisions to an admin. */
#pragma once

#include "daemon/supervisor/provision/provision.h"

/* These answer without waiting, and return as frame_send() does. */
int listing_send_provisions(const struct supervisor *supervisor, uint64_t cursor, int connection);
int listing_send_provision(const struct supervisor *supervisor, const char *name, int connection);
int listing_send_applied(const struct provision *provision, Vb__Admin__Applied__Change change,
			 int connection);
