/* SPDX-License-Identifier: MIT */
/* Memory windows. */
#pragma once

#include "daemon/worker/session/call.h"

handler_fn on_alloc_mw;

/*
 * In the device, a bound window keeps its MR and perhaps its QP. This refuses to destroy such an
 * object. After it has returned 0, the object must be destroyed at once.
 */
int mws_let_go(struct object *object);

/* Whether that may refuse. It pauses nothing. */
bool mws_may_keep(const struct object *object);

/*
 * Before a request waits for the binds that name the object. Only a poll tells that one has
 * finished, so it is refused for now while a command has such a CQ to itself. It may pause pollers.
 */
int mws_check_cqs(const struct object *object);
