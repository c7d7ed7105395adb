/* SPDX-License-Identifier: MIT */
/* The responding end of a link: from another process's block to one of this process's. */
#pragma once

#include "daemon/device/soft/block.h"

/* Takes over `fd`. It replaces any earlier link from the same source. */
void soft_inlet_open(struct soft_block *block, uint32_t source, int fd);
