/* SPDX-License-Identifier: MIT */
/* The ports that are bound on soft devices, for the next supervisor. */
#pragma once

#include "daemon/supervisor/soft/fabric.h"

binding_keep_fn binding_record_write;

/* Gives the fabric what the last supervisor kept. */
int binding_records_recall(struct fabric *fabric);

void binding_records_close(void);
