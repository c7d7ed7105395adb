/* SPDX-License-Identifier: MIT */
/* The host's IP addresses that lead to a device, which a job in a network namespace cannot see. */
#pragma once

#include "daemon/worker/session/call.h"

handler_fn on_list_hosts;
