/* SPDX-License-Identifier: MIT */
/*
 * What a requester and a responder say to each other.
 *
 * Within a process a whole message is one request, passed by pointer. On a circuit it is cut into
 * segments, and a packet is one of these structs followed by its data. Only RC gets replies: one
 * for each request. A circuit loses nothing, so a request is sent again only if it was not carried
 * out.
 */
#pragma once

#include <assert.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/transport.h"

/* A multiple of every MTU, so that segments take as many PSNs as their message. */
#define SOFT_SEGMENT_BYTES 65536U
#define SOFT_MAX_MESSAGE_BYTES (UINT32_C(1) << 31)
#define SOFT_MTU_BYTES 4096U
#define SOFT_ATOMIC_BYTES 8U

enum soft_operation {
	SOFT_SEND,
	SOFT_WRITE,
	SOFT_READ,
	SOFT_COMPARE_SWAP,
	SOFT_FETCH_ADD,
};

#define SOFT_OPERATIONS (SOFT_FETCH_ADD + 1)

enum {
	SOFT_IMMEDIATE = 1 << 0,
	SOFT_SOLICITED = 1 << 1,
	/* Of a send on RC: its `key` is to be invalidated. */
	SOFT_INVALIDATE = 1 << 2,
};

/* In place of a target GID's index: the request names a multicast group. */
#define SOFT_GID_OF_GROUP UINT8_MAX

/* What a GRH is made from. GIDs go by index, since every session has the same table. */
struct soft_route {
	uint32_t flow_label;
	uint8_t source_gid, target_gid;
	uint8_t traffic_class, hop_limit;
};

struct soft_request {
	/* QP numbers. Whoever reads them from a circuit ignores all but the place in the block. */
	uint32_t source, target;
	/* Comes back in the reply. It changes whenever the requester starts again. */
	uint32_t epoch;
	uint32_t psn;
	/* The message's length, and the part of it that this request covers. */
	uint32_t total, offset, length;
	/* The R_Key, or for UD the Q_Key. */
	uint32_t key;
	uint64_t address;
	union {
		struct {
			uint64_t compare_add, swap;
		};
		union ibv_gid group;
	};
	struct soft_route route;
	__be32 immediate;
	uint8_t qp_type, operation, flags, service_level;
};

enum soft_verdict {
	SOFT_DONE,
	/* Hardware would say nothing: no such QP, not ready, not its peer, or the wrong PSN. */
	SOFT_IGNORED,
	SOFT_NOT_READY,
	SOFT_INVALID,
	SOFT_DENIED,
	SOFT_FAILED,
	/* Only within a process: a page of the requester's data has gone. The responder goes on. */
	SOFT_UNREADABLE,
};

struct soft_reply {
	/* The request's source, epoch, offset and length. */
	uint32_t requester, epoch, offset, length;
	uint16_t verdict;
	/* With SOFT_NOT_READY, the responder's min_rnr_timer. */
	uint16_t rnr_timer;
};

/* Neither has padding, which would carry one session's memory to another. */
static_assert(sizeof(struct soft_request) == 72, "workers of different versions share circuits");
static_assert(sizeof(struct soft_reply) == 20, "workers of different versions share circuits");

/* Whether the data goes with the request. Otherwise it comes with the reply. */
static inline bool soft_request_has_data(const struct soft_request *request)
{
	return request->operation <= SOFT_WRITE;
}

static inline bool soft_request_is_atomic(const struct soft_request *request)
{
	return request->operation >= SOFT_COMPARE_SWAP;
}

/* Its target is then a block's first number, and it goes to the group's QPs in that block. */
static inline bool soft_request_is_multicast(const struct soft_request *request)
{
	return request->route.target_gid == SOFT_GID_OF_GROUP;
}

static inline bool soft_request_is_last(const struct soft_request *request)
{
	return request->offset + request->length == request->total;
}

/* The opcode that a well-formed request stands for, leaving immediate data aside. */
static inline enum ibv_wr_opcode soft_request_opcode(const struct soft_request *request)
{
	static const uint8_t opcodes[SOFT_OPERATIONS] = {
		[SOFT_SEND] = IBV_WR_SEND,
		[SOFT_WRITE] = IBV_WR_RDMA_WRITE,
		[SOFT_READ] = IBV_WR_RDMA_READ,
		[SOFT_COMPARE_SWAP] = IBV_WR_ATOMIC_CMP_AND_SWP,
		[SOFT_FETCH_ADD] = IBV_WR_ATOMIC_FETCH_AND_ADD,
	};

	return opcodes[request->operation];
}
