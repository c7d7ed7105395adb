/* SPDX-License-Identifier: MIT */
/* Between soft devices and the supervisor's fabric: see fabric.proto. */
#pragma once

#include "proto/fabric.pb-c.h"

/* A QP's number is block * FABRIC_BLOCK_QPS + place. Block 0, with QPs 0 and 1, is nobody's. */
#define FABRIC_BLOCK_QPS 4096U
#define FABRIC_BLOCKS 4096U
#define FABRIC_BLOCKS_PER_PORT 64U
/* With those of its provisions. So no tenant can leave the others without. */
#define FABRIC_BLOCKS_PER_TENANT 1024U
