/* SPDX-License-Identifier: MIT */
/* Which files a worker may open. */
#pragma once

#include "proto/link.pb-c.h"

/* Does nothing on a kernel without Landlock. */
int confine_files(const Vb__Link__Policy *policy);
