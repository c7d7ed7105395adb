/* SPDX-License-Identifier: MIT */
/* The worker's end of its link to the supervisor. The worker exits if the link fails. */
#pragma once

#include "proto/frame.h"
#include "proto/link.h"
#include "proto/resource.h"

/* Reads the Start, which stays in `frame` with its descriptors, and answers it. */
const Vb__Link__Start *link_start(struct frame *frame);

/* Asks to hold these totals, and waits for the verdict. Main thread only. */
int link_hold(const struct amounts *totals);

/* Call it when the link is readable and nothing has been asked. */
void link_on_readable(void);

/* From any thread. */
void link_log(int priority, const char *text);
