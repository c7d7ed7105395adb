/* SPDX-License-Identifier: MIT */
/* The link between the supervisor and a worker: see link.proto. */
#pragma once

#include "proto/link.pb-c.h"

/* Where a worker finds its end. */
#define LINK_FD 3
