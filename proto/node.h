/* SPDX-License-Identifier: MIT */
/* What a program finds of a device in /dev/infiniband. */
#pragma once

/* The device's number in its session follows. */
#define NODE_PREFIX "uverbs"

/* The connection manager's, through which librdmacm works. */
#define NODE_CM "rdma_cm"
#define NODE_CM_PATH "/dev/infiniband/" NODE_CM

/* Those of /dev/null, so that they name no device of the host's. */
#define NODE_MAJOR 1
#define NODE_MINOR 3
