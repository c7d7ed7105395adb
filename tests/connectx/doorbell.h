/* SPDX-License-Identifier: MIT */
/*
 * The page of registers to which libmlx5 writes when it has posted a send or armed a CQ.
 *
 * The doorbell records in memory say what there is to do, so a write only has to wake the engine.
 * While the engine sleeps the page is shut: a write faults, and the handler of SIGSEGV opens the
 * page and wakes the engine. So an idle model takes no CPU.
 */
#pragma once

#include <stdbool.h>

int doorbell_start(void);

/* Every context and thread domain gets the same page. MAP_FAILED before doorbell_start(). */
void *doorbell_page(void);

/* While it is open, nobody hears a write. */
bool doorbell_is_open(void);
void doorbell_shut(void);
