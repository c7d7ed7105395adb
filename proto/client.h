/* SPDX-License-Identifier: MIT */
/* The client protocol's messages, and the constants that client.proto states. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/client.pb-c.h"

/* No two live handles of a session agree in these low bits. */
#define HANDLE_INDEX_BITS 20

#define MAX_REQUESTS_IN_FLIGHT 16
#define MAX_MODIFY_STEPS 4
#define MAX_ADVISE_RANGES 128
#define MAX_GIDS_PER_PORT 256
#define MAX_NAME_BYTES 63
#define MAX_NAMES 4096
#define MAX_REPORT_BYTES 400
#define TAGS_PER_RECEIVE_LIST 2048

#define HELLO_FEATURES                                                        \
	(VB__HELLO_FEATURE__HELLO_IOVA | VB__HELLO_FEATURE__HELLO_FILES |     \
	 VB__HELLO_FEATURE__HELLO_ARM_CQ | VB__HELLO_FEATURE__HELLO_REPORTS | \
	 VB__HELLO_FEATURE__HELLO_IDS | VB__HELLO_FEATURE__HELLO_CM)

#define ALL_TIMESTAMPS (VB__TIMESTAMP__TIMESTAMP_RAW | VB__TIMESTAMP__TIMESTAMP_WALLCLOCK)

#define FEATURE_COUNT (VB__FEATURE__FEATURE_SRQ + 1)

/* The lkeys from here up belong to implicit MRs, and to no others. */
#define FIRST_IMPLICIT_KEY UINT32_C(0xffff0000)

static inline uint32_t handle_index(uint32_t handle)
{
	return handle & ((UINT32_C(1) << HANDLE_INDEX_BITS) - 1);
}

static inline uint64_t iova_of(const Vb__RegMr *request)
{
	if (request->access & IBV_ACCESS_ZERO_BASED)
		return 0;
	return request->has_iova ? request->iova : request->address;
}

static inline bool key_is_implicit(uint32_t lkey)
{
	return lkey >= FIRST_IMPLICIT_KEY;
}
