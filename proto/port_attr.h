/* SPDX-License-Identifier: MIT */
/* A port's attributes as newer versions of libibverbs have them, whichever header verbsd is built
 * with. */
#pragma once

#include <infiniband/verbs.h>

union port_attr {
	struct ibv_port_attr verbs;
	struct {
		char older[offsetof(struct ibv_port_attr, port_cap_flags2) + sizeof(uint32_t)];
		/* `active_speed` has no room for XDR. 0 from an older kernel or library. */
		uint32_t active_speed_ex;
	};
};
