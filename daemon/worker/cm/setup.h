/* SPDX-License-Identifier: MIT */
/* All that comes before a connection: making an identifier, and giving it its addresses. */
#pragma once

#include "daemon/worker/session/call.h"

handler_fn on_create_cm_channel, on_create_cm_id, on_set_cm_option, on_bind_cm_id, on_listen_cm_id,
	on_resolve_cm_address, on_resolve_cm_route, on_query_cm_route;
