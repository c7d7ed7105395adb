/* SPDX-License-Identifier: MIT */
/* What librdmacm writes to the kernel's node, and what it gets back. */
#pragma once

#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <stdint.h>

/* These are of Linux 6.18, and older headers lack them. */
enum {
	CM_CMD_RESOLVE_IB_SERVICE = RDMA_USER_CM_CMD_JOIN_MCAST + 1,
	CM_CMD_WRITE_EVENT,
};

struct cm_write_event {
	uint32_t id, reserved, event, status;
	/* It is the start of a union. */
	uint64_t argument;
};

/* What follows a command's header. An older librdmacm writes less, and the rest is then zeroes. */
union cm_command {
	/* First, since it is the largest, and an initializer zeroes only the first. */
	struct rdma_ucm_accept accept;
	struct rdma_ucm_create_id create_id;
	struct rdma_ucm_destroy_id destroy_id;
	struct rdma_ucm_migrate_id migrate_id;
	struct rdma_ucm_set_option set_option;
	struct rdma_ucm_bind_ip bind_ip;
	struct rdma_ucm_bind bind;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_resolve_ip resolve_ip;
	struct rdma_ucm_resolve_addr resolve_addr;
	struct rdma_ucm_resolve_route resolve_route;
	struct rdma_ucm_query query;
	struct rdma_ucm_init_qp_attr init_qp_attr;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_notify notify;
	struct rdma_ucm_disconnect disconnect;
	struct rdma_ucm_join_ip_mcast join_ip_mcast;
	struct rdma_ucm_join_mcast join_mcast;
	struct rdma_ucm_get_event get_event;
	struct cm_write_event write_event;
};

/* struct rdma_ucm_query_path_resp, with room for the paths. */
struct cm_paths_response {
	uint32_t count, reserved;
	struct ib_path_rec_data paths[2];
};
