/* SPDX-License-Identifier: MIT */
/* Between libverbsd's structs and those of the kernel's node. Each fills in all of `to`. */
#pragma once

#include <verbsd/cm.h>

#include "dropin/cm/abi.h"

#pragma GCC visibility push(hidden)

/* False unless `size` is that of the address's family. No family has the size 0. */
bool address_from_kernel(union cm_address *to, const void *from, size_t size);
/* For the commands that take only IP. False for any other family but none. */
bool ip_address_from_kernel(union cm_address *to, const struct sockaddr_in6 *from);

void parameters_from_kernel(struct cm_parameters *to, const struct rdma_ucm_conn_param *from,
			    const struct rdma_ucm_ece *ece);

void event_to_kernel(struct rdma_ucm_event_resp *to, const struct vbi_cm_event *from);
void qp_attr_to_kernel(struct ib_uverbs_qp_attr *to, const struct ibv_qp_attr *from, int mask);

/* The four ways in which librdmacm asks for a route. They leave `ibdev_index` to the caller. */
void route_to_kernel(struct rdma_ucm_query_route_resp *to, const struct cm_route *from);
void addresses_to_kernel(struct rdma_ucm_query_addr_resp *to, const struct cm_route *from);
void gids_to_kernel(struct rdma_ucm_query_addr_resp *to, const struct cm_route *from);
void paths_to_kernel(struct cm_paths_response *to, const struct cm_route *from);

#pragma GCC visibility pop
