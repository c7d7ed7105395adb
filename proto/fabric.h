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

/* The connection manager's ports that go to identifiers which ask for any. They are Linux's. */
#define FABRIC_FIRST_EPHEMERAL_PORT 32768U
#define FABRIC_LAST_EPHEMERAL_PORT 60999U
/* With those of its provisions. It leaves ephemeral ports for the other tenants. */
#define FABRIC_BINDINGS_PER_TENANT 20000U
/* How many identifiers can be bound to one port number. It bounds the cost of a request. */
#define FABRIC_BINDINGS_PER_NUMBER 1024U
