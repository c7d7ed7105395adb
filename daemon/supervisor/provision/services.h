/* SPDX-License-Identifier: MIT */
/* Connections to a provision's sockets. */
#pragma once

#include "daemon/supervisor/provision/socket_dir.h"

/* "socket" gives ordinary sessions, and "held" the held one. Their data is the provision. */
extern const struct service provision_services[PROVISION_SOCKETS];
