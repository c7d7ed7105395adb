/* SPDX-License-Identifier: MIT */
/* What the operator has decided for the session. */
#pragma once

#include "daemon/worker/session.h"

/* `start` lasts as long as the process. The descriptors are the memfds that came with it. */
void policy_start(struct session *session, const Vb__Link__Start *start, int clocks, int traffic);

/* Takes over a frame that holds a later Policy. It may pause servers. */
void policy_update(struct session *session, struct frame *frame);
