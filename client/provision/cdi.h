/* SPDX-License-Identifier: MIT */
/* A provision as a device of the Container Device Interface. */
#pragma once

#include <stdbool.h>
#include <verbsd/admin.h>

/* Returns an exit status. After a failure it has told why, and has printed nothing. */
int cdi_print(const struct vb_provision_info *provision, bool with_drop_in);
