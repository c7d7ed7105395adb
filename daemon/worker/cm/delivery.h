/* SPDX-License-Identifier: MIT */
/* Handing the waiting events to the client. */
#pragma once

#include "daemon/worker/session/call.h"

handler_fn on_take_cm_event, on_post_cm_event;
