/* SPDX-License-Identifier: MIT */
/* What a requester asks of a responder, and the answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A longer message takes several packets, each of which waits for the answer to the one before. */
#define PACKET_BYTES 32768

#define PSN_MASK 0xffffff
#define FLOW_LABEL_MASK 0xfffff

enum answer {
	ANSWER_ACK,
	/* The packet or its answer is lost. */
	ANSWER_NONE,
	ANSWER_NOT_READY,
	ANSWER_INVALID_REQUEST,
	ANSWER_ACCESS_ERROR,
	ANSWER_OPERATION_ERROR,
};

/* The headers that take a packet to a port. */
struct route {
	uint8_t source[16], destination[16];
	uint32_t flow_label;
	uint16_t dlid;
	uint8_t sl, traffic_class, hop_limit;
	/* Of enum ibv_gid_type. */
	uint8_t gid_type;
	bool is_global;
};

struct packet {
	struct route route;
	uint32_t source_qp, destination_qp, psn, qkey;
	/* Of enum ibv_qp_type, and an MLX5_OPCODE. */
	uint8_t transport, opcode;
	bool is_solicited;
	/* The immediate data or the key to invalidate, as the WQE has it. */
	uint32_t immediate;
	uint32_t rkey;
	uint64_t address, swap_or_add, compare;
	/* This packet has `length` bytes from `offset` on, of a message of `total`. */
	uint32_t total, offset, length;

	enum answer answer;
	/* With ANSWER_NOT_READY, the responder's min_rnr_timer. */
	uint8_t rnr_timer;
	/* The payload, or the answer to a read or an atomic. */
	uint8_t data[PACKET_BYTES];
};

static inline bool packet_is_last(const struct packet *packet)
{
	return packet->offset + packet->length == packet->total;
}

/* How many PSNs it stands for. `mtu` is of enum ibv_mtu. */
static inline uint32_t packet_psns(const struct packet *packet, unsigned int mtu)
{
	return packet->length ? (packet->length - 1) / (128U << mtu) + 1 : 1;
}
