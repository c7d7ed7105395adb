/* SPDX-License-Identifier: MIT */
/* Connections to a provision's sockets. */
#pragma once

#include "daemon/supervisor/premises.h"

/* "socket" gives ordinary sessions, and "held" the held one. Their data is the provision. */
extern const struct service reception_services[PREMISES_SOCKETS];
