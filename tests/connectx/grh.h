/* SPDX-License-Identifier: MIT */
/* The 40 bytes that come before a datagram in its receive. */
#pragma once

#include <infiniband/verbs.h>

#include "tests/connectx/packet.h"

/* They are a GRH or an IPv6 header, or on RoCE v2 may end with an IPv4 header. */
struct ibv_grh grh_of(const struct packet *packet);

/* Which of those it is. On RoCE, a CQE has this in the place of the service level. */
uint8_t grh_kind(const struct route *route);
