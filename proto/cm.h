/* SPDX-License-Identifier: MIT */
/*
 * The messages of cm.proto as structs, and conversions in the manner of convert.h: a message may
 * point into the struct that it was made from, and *_from_wire() takes NULL as all zeroes, and
 * returns false if a value does not fit.
 */
#pragma once

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "proto/cm.pb-c.h"

#define CM_MAX_PRIVATE_DATA UINT8_MAX
#define CM_MAX_PATHS 2

/* The kernel's RDMA_PS_*, whose names librdmacm's header and the kernel's both define. */
enum cm_port_space {
	CM_SPACE_IPOIB = 0x0002,
	CM_SPACE_TCP = 0x0106,
	CM_SPACE_UDP = 0x0111,
	CM_SPACE_IB = 0x013f,
};

/* InfiniBand's reasons for a rejection, which are the status of REJECTED. */
enum cm_reject_reason {
	CM_REJECT_TIMEOUT = 4,
	CM_REJECT_NO_LISTENER = 8,
	CM_REJECT_BY_PROGRAM = 28,
	CM_REJECT_ECE = 35,
};

/* struct sockaddr_ib, which only librdmacm's headers have. */
struct cm_ib_address {
	sa_family_t family;
	__be16 pkey;
	__be32 flow_info;
	union ibv_gid gid;
	__be64 service_id, service_id_mask;
	uint64_t scope_id;
};

/* All zeroes, and so AF_UNSPEC, is no address. */
union cm_address {
	/* First, since it is the largest, and an initializer zeroes only the first. */
	struct cm_ib_address ib;
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

struct cm_route {
	union cm_address source, destination;
	/* Empty until the identifier is bound to a device. Until then the rest is zeroes. */
	char device[IBV_SYSFS_NAME_MAX];
	__be64 guid;
	uint8_t port;
	uint16_t pkey;
	union ibv_gid source_gid, destination_gid;
	uint8_t n_paths;
	struct ibv_path_record paths[CM_MAX_PATHS];
};

struct cm_parameters {
	uint32_t qp_num, qkey;
	uint32_t ece_vendor_id, ece_options;
	uint8_t responder_resources, initiator_depth, flow_control;
	uint8_t retry_count, rnr_retry_count, srq;
	uint8_t private_data_len;
	uint8_t private_data[CM_MAX_PRIVATE_DATA];
};

/* A CmRoute, and the messages inside it. */
struct wire_cm_route {
	Vb__CmRoute route;
	Vb__CmAddress source, destination;
	ProtobufCBinaryData paths[CM_MAX_PATHS];
};

/* The size of its family's struct, or 0 for another family. */
static inline size_t cm_address_size(const union cm_address *address)
{
	switch (address->any.sa_family) {
	case AF_INET:
		return sizeof(address->in);
	case AF_INET6:
		return sizeof(address->in6);
	case AF_IB:
		return sizeof(address->ib);
	default:
		return 0;
	}
}

/* For AF_IB, the low 16 bits of the service ID, as in the kernel. */
uint16_t cm_address_port(const union cm_address *address);

/* The address as a GID, in which IPv4 is mapped into IPv6. */
union ibv_gid cm_address_gid(const union cm_address *address);

/* Whether it names no host: no family, or an address of zeroes. */
bool cm_address_is_wildcard(const union cm_address *address);

/* Returns `to`, or NULL if there is no address. */
Vb__CmAddress *cm_address_to_wire(Vb__CmAddress *to, const union cm_address *from);
void cm_route_to_wire(struct wire_cm_route *to, const struct cm_route *from);
void cm_parameters_to_wire(Vb__CmParameters *to, const struct cm_parameters *from);

bool cm_address_from_wire(union cm_address *to, const Vb__CmAddress *from);
bool cm_route_from_wire(struct cm_route *to, const Vb__CmRoute *from);
bool cm_parameters_from_wire(struct cm_parameters *to, const Vb__CmParameters *from);
