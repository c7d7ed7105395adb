/* SPDX-License-Identifier: MIT */
#include "daemon/worker/policy/firewall.h"

#include <string.h>

#include "base/gid.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/policy/view.h"

#define PKEY_BASE 0x7fff

static int check_gid(const struct policy *policy, const union ibv_gid *gid, const char *deed)
{
	const Vb__Link__Reach *reach = policy->reach;
	char text[INET6_ADDRSTRLEN];

	if (reach->n_peers == 0 || prefixes_contain(reach->peers, reach->n_peers, gid))
		return 0;
	return refuse_by_key(
		"peers", EPERM,
		"tenant %s may not %s %s; ask the operator to add it to the tenant's peers",
		policy->tenant, deed, gid_format(gid->raw, text));
}

int firewall_check_peer(const struct policy *policy, const union ibv_gid *gid)
{
	return check_gid(policy, gid, "reach");
}

int firewall_check_caller(const struct policy *policy, const union ibv_gid *gid)
{
	return check_gid(policy, gid, "take connection requests from");
}

int firewall_check_group(const struct policy *policy, const union ibv_gid *gid)
{
	return check_gid(policy, gid, "join the multicast group");
}

int firewall_check_lid(const struct policy *policy, uint16_t lid)
{
	const Vb__Link__Reach *reach = policy->reach;

	/* Switches route by the LID, so an allowed GID says nothing of where a packet goes. */
	if (reach->n_lids == 0 && reach->n_peers > 0)
		return refuse_by_key(
			"peers", EPERM,
			"tenant %s may reach only some peers, and InfiniBand routes by LID; ask the operator to list their LIDs in the tenant's lids",
			policy->tenant);
	if (reach->n_lids == 0 || ranges_contain(reach->lids, reach->n_lids, lid))
		return 0;
	return refuse_by_key(
		"lids", EPERM,
		"tenant %s may not reach LID %u; ask the operator to add it to the tenant's lids",
		policy->tenant, lid);
}

/* Only a path with a GRH can leave the subnet. */
static int check_destination(const struct policy *policy, const struct ibv_ah_attr *path)
{
	const int r = path->dlid ? firewall_check_lid(policy, path->dlid) : 0;

	if (r < 0 || (path->dlid && !path->is_global))
		return r;
	return firewall_check_peer(policy, &path->grh.dgid);
}

int firewall_check_path(const struct policy *policy, const struct ibv_ah_attr *path,
			const char *field)
{
	const Vb__Link__Reach *reach = policy->reach;

	if (reach->n_service_levels > 0 &&
	    !numbers_contain(reach->service_levels, reach->n_service_levels, path->sl))
		return refuse_by_key(
			"service_levels", EPERM,
			"%s.sl is %u, which is not among the service_levels of tenant %s; %u works",
			field, path->sl, policy->tenant, reach->service_levels[0]);
	if (reach->n_traffic_classes > 0 && path->is_global &&
	    !numbers_contain(reach->traffic_classes, reach->n_traffic_classes,
			     path->grh.traffic_class))
		return refuse_by_key(
			"traffic_classes", EPERM,
			"%s.grh.traffic_class is %u, which is not among the traffic_classes of tenant %s; %u works",
			field, path->grh.traffic_class, policy->tenant, reach->traffic_classes[0]);
	return check_destination(policy, path);
}

int firewall_check_type_of_service(const struct policy *policy, uint8_t type)
{
	const Vb__Link__Reach *reach = policy->reach;

	if (reach->n_traffic_classes == 0 ||
	    numbers_contain(reach->traffic_classes, reach->n_traffic_classes, type))
		return 0;
	return refuse_by_key(
		"traffic_classes", EPERM,
		"the type of service is %u, which is not among the traffic_classes of tenant %s; %u works",
		type, policy->tenant, reach->traffic_classes[0]);
}

int firewall_check_partition(const struct policy *policy, uint16_t pkey)
{
	const Vb__Link__Reach *reach = policy->reach;

	if (reach->n_pkeys == 0 || numbers_contain(reach->pkeys, reach->n_pkeys, pkey & PKEY_BASE))
		return 0;
	return refuse_by_key(
		"pkeys", EPERM,
		"the address has the P_Key 0x%x, which is not among the pkeys of tenant %s; use an address that has 0x%x, or ask the operator",
		pkey, policy->tenant, reach->pkeys[0] | (PKEY_BASE + 1));
}

static bool may_use_pkey(const struct policy *policy, const struct device *device, uint8_t port,
			 uint16_t index)
{
	const Vb__Link__Reach *reach = policy->reach;
	__be16 pkey;

	/* iWARP has no partitions. */
	return reach->n_pkeys == 0 || device_is_iwarp(device) ||
	       (device->ops->query_pkey(device->verbs, port, index, &pkey) == 0 &&
		numbers_contain(reach->pkeys, reach->n_pkeys, be16toh(pkey) & PKEY_BASE));
}

int firewall_check_pkey(const struct policy *policy, const struct device *device, uint8_t port,
			uint16_t index)
{
	if (may_use_pkey(policy, device, port, index))
		return 0;
	return refuse_by_key(
		"pkeys", EPERM,
		"the P_Key at index %u is not among the pkeys of tenant %s; use the index of 0x%x, or ask the operator",
		index, policy->tenant, policy->reach->pkeys[0] | (PKEY_BASE + 1));
}

uint16_t firewall_first_pkey(const struct policy *policy, const struct device *device, uint8_t port,
			     uint16_t count)
{
	for (uint16_t index = 0; index < count; index++)
		if (may_use_pkey(policy, device, port, index))
			return index;
	return 0;
}
