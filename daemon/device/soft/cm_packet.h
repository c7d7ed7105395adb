/* SPDX-License-Identifier: MIT */
/*
 * What the connection managers of two sessions tell each other on a line. The steps are those of
 * InfiniBand's connection management. Workers of two releases can meet, so the layout is fixed.
 */
#pragma once

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

/* The private data that InfiniBand's messages carry. A UD identifier's have other sizes. */
#define SOFT_CM_REQUEST_BYTES 92
#define SOFT_CM_RESPONSE_BYTES 196
#define SOFT_CM_REJECT_BYTES 148
#define SOFT_CM_UD_REQUEST_BYTES 216
#define SOFT_CM_UD_RESPONSE_BYTES 136

enum soft_cm_step {
	/* From the session that made the line. */
	SOFT_CM_REQUEST,
	SOFT_CM_READY,
	/* From the other session. */
	SOFT_CM_RESPONSE,
	/* The listener's backlog is full, so the request is to be sent again. */
	SOFT_CM_BUSY,
	/* An injected fault has lost the request. */
	SOFT_CM_LOST,
	/* From either. */
	SOFT_CM_REJECT,
	SOFT_CM_DISCONNECT,
	SOFT_CM_DISCONNECTED,
};

/* Between IP addresses, a request's private data starts with this, as on the wire. */
struct soft_cm_ip_header {
	uint8_t version;
	/* 4 or 6, in the upper half. */
	uint8_t ip_version;
	/* The source's, in the network's order. */
	uint16_t port;
	/* An IPv4 address is the last four bytes. */
	uint8_t source[16], destination[16];
};

struct soft_cm_packet {
	/* The device's GUID. */
	uint64_t device;
	/* The number of the requester's identifier names the connection on its line. */
	uint32_t connection;
	uint8_t step;
	/* Of a rejection: an enum cm_reject_reason. */
	uint8_t reason;

	/* Of a request and a response, as their sender gave them. */
	uint8_t responder_resources, initiator_depth, flow_control;
	uint8_t retry_count, rnr_retry_count, srq;
	uint32_t qp_num, qkey, ece_vendor_id, ece_options;
	/* The first PSN that the sender expects. */
	uint32_t psn;

	/* Of a request. */
	uint64_t service_id;
	uint32_t listener;
	uint32_t flow_label;
	uint8_t qp_type, gid_index, traffic_class, hop_limit, service_level, mtu, packet_lifetime;
	uint8_t unused;

	uint8_t private_data[SOFT_CM_UD_REQUEST_BYTES];
};

static_assert(sizeof(struct soft_cm_ip_header) == 36 &&
		      offsetof(struct soft_cm_packet, private_data) == 64 &&
		      sizeof(struct soft_cm_packet) == 280,
	      "another release reads it");
