/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/host.h"

#include <ifaddrs.h>
#include <linux/if_infiniband.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/if_ether.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "daemon/worker/verbs/port.h"

/* So many fit in a reply. */
#define MAX_HOSTS 1024

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

struct search {
	struct call *call;
	Vb__HostList *list;
	uint8_t port;
};

static void add_host(const struct search *search, const union ibv_gid *address)
{
	Vb__HostList *list = search->list;
	Vb__HostList__Host *host;

	if (gid_is_link_local(address->raw) || list->n_hosts == MAX_HOSTS)
		return;
	for (size_t i = 0; i < list->n_hosts; i++)
		if (memcmp(list->hosts[i]->address.data, address, sizeof(*address)) == 0)
			return;

	host = list->hosts[list->n_hosts++] =
		CALL_NEW(search->call, HostList__Host, host_list__host);
	host->port = search->port;
	host->address.len = sizeof(*address);
	host->address.data =
		memcpy(call_alloc(search->call, sizeof(*address)), address, sizeof(*address));
}

/* IPoIB's hardware address ends with the port's GUID. An iWARP GID starts with a MAC address. */
static bool has_gid(const struct ifaddrs *interface, const union ibv_gid *gid)
{
	const struct sockaddr_ll *link = (const struct sockaddr_ll *)interface->ifa_addr;
	const uint8_t *end;

	if (!link || link->sll_family != AF_PACKET)
		return false;
	/* The C library makes room for an address that is longer than the struct's. */
	end = (const uint8_t *)link + offsetof(struct sockaddr_ll, sll_addr) + link->sll_halen;
	if (link->sll_hatype == ARPHRD_INFINIBAND && link->sll_halen == INFINIBAND_ALEN)
		return memcmp(end - sizeof(__be64), &gid->global.interface_id, sizeof(__be64)) == 0;
	return link->sll_hatype == ARPHRD_ETHER && link->sll_halen == ETH_ALEN &&
	       memcmp(end - ETH_ALEN, gid->raw, ETH_ALEN) == 0;
}

/* An address may have a label, such as "ib0:1". */
static bool is_on(const struct ifaddrs *address, const struct ifaddrs *interface)
{
	const size_t length = strcspn(address->ifa_name, ":");

	return strlen(interface->ifa_name) == length &&
	       memcmp(address->ifa_name, interface->ifa_name, length) == 0;
}

static void add_interface(const struct search *search, const struct ifaddrs *all,
			  const struct ifaddrs *interface)
{
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const void *address = each->ifa_addr;
		union ibv_gid gid;

		if (!address || !is_on(each, interface))
			continue;
		if (each->ifa_addr->sa_family == AF_INET)
			gid_from_ipv4(gid.raw, &((const struct sockaddr_in *)address)->sin_addr);
		else if (each->ifa_addr->sa_family == AF_INET6)
			memcpy(&gid, &((const struct sockaddr_in6 *)address)->sin6_addr,
			       sizeof(gid));
		else
			continue;
		add_host(search, &gid);
	}
}

static int add_interfaces_of(const struct search *search, const union ibv_gid *gid)
{
	_cleanup_(freeifaddrsp) struct ifaddrs *all = NULL;

	if (getifaddrs(&all) < 0)
		return refuse(errno, "the daemon cannot list the host's addresses: %m");
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if ((each->ifa_flags & IFF_UP) && has_gid(each, gid))
			add_interface(search, all, each);
	return 0;
}

static int add_port(const struct search *search, const struct context *context)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct withdrawn_gids withdrawn;
	struct ibv_port_attr attr;
	int count, r = port_query(context, search->port, &attr);

	if (r < 0 || attr.state != IBV_PORT_ACTIVE)
		return r;
	count = port_read_gids(context, search->port, &gids, &withdrawn);
	for (int i = 0; i < count && r == 0; i++) {
		if (withdrawn.of[gids[i].gid_index])
			continue;
		/* On RoCE the GIDs are the addresses. */
		if (gids[i].gid_type == IBV_GID_TYPE_IB)
			r = add_interfaces_of(search, &gids[i].gid);
		else
			add_host(search, &gids[i].gid);
	}
	return count < 0 ? count : r;
}

int on_list_hosts(struct session *session, struct call *call)
{
	Vb__HostList *list = CALL_NEW(call, HostList, host_list);
	struct context *context;
	int r = object_get(session, call->request->list_hosts->context, VB__KIND__KIND_CONTEXT,
			   &context);

	list->hosts = call_alloc(call, MAX_HOSTS * sizeof(Vb__HostList__Host *));
	for (unsigned int port = 1; r >= 0 && port <= context->ports.count; port++)
		r = add_port(&(struct search){ call, list, (uint8_t)port }, context);
	if (r < 0)
		return r;
	call->reply.body_case = VB__REPLY__BODY_HOSTS;
	call->reply.hosts = list;
	return 0;
}
