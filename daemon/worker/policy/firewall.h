/* SPDX-License-Identifier: MIT */
/* Where the tenant's QPs and address handles may point. Ports here are the device's own. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/worker/policy/policy.h"

/* `field` is the path's name in the client's struct. Its `dlid` is 0 unless it is on InfiniBand. */
int firewall_check_path(const struct policy *policy, const struct ibv_ah_attr *path,
			const char *field);

/*
 * `peers` alone: for a destination, for the sender of a connection request, and for a multicast
 * group. On iWARP, whose GIDs name no host, pass the IP address as RoCE would have it.
 */
int firewall_check_peer(const struct policy *policy, const union ibv_gid *gid);
int firewall_check_caller(const struct policy *policy, const union ibv_gid *gid);
int firewall_check_group(const struct policy *policy, const union ibv_gid *gid);

/* The connection manager's words for a traffic class, and for a P_Key by its value. */
int firewall_check_type_of_service(const struct policy *policy, uint8_t type);
int firewall_check_partition(const struct policy *policy, uint16_t pkey);

int firewall_check_lid(const struct policy *policy, uint16_t lid);

int firewall_check_pkey(const struct policy *policy, const struct device *device, uint8_t port,
			uint16_t index);

/* The first index that the tenant may use among a port's `count`, or else 0. */
uint16_t firewall_first_pkey(const struct policy *policy, const struct device *device, uint8_t port,
			     uint16_t count);
