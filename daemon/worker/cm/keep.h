/* SPDX-License-Identifier: MIT */
/* How a held session keeps listeners and connections. */
#pragma once

#include "daemon/worker/cm/id.h"

/* Operations of cm_id_type. */
int cm_id_check_keep(const struct object *object);
void cm_id_detach(struct object *object);
bool cm_id_attach(struct object *object, struct call *call, Vb__Kept *kept);

/* A peer that disconnects waits for an answer, which no client is there to give. */
void cm_id_answer_disconnect(const struct cm_id *id);
