/* SPDX-License-Identifier: MIT */
#include "daemon/worker/policy/ports.h"

#include "base/gid.h"
#include "base/random.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/policy/view.h"

/* The supervisor does not see connections' own ports, nor programs that use the device directly. */
#define MAX_PICKS 64

bool ports_is_wildcard(const union ibv_gid *address)
{
	struct in6_addr ip;

	if (gid_is_ipv4(address->raw))
		return address->raw[GID_IPV4_OFFSET] == 0 ||
		       address->raw[GID_IPV4_OFFSET] == IN_LOOPBACKNET;
	memcpy(&ip, address, sizeof(ip));
	return IN6_IS_ADDR_UNSPECIFIED(&ip) || IN6_IS_ADDR_LOOPBACK(&ip);
}

/* With port 0, the claim has the supervisor's pick afterwards, or none if no port is left. */
static int claim_port(const struct policy *policy, struct port_claim *claim, uint16_t port)
{
	Vb__Link__Claim message = VB__LINK__CLAIM__INIT;
	uint16_t picked;
	int r;

	claim->port = 0;
	r = policy_check_up_to_date(policy);
	if (r < 0)
		return r;
	message.handle = claim->handle;
	message.has_port = true;
	message.port = port;
	message.has_address = !ports_is_wildcard(&claim->address);
	message.address = (ProtobufCBinaryData){ sizeof(claim->address), claim->address.raw };
	r = link_claim(&message, &picked);
	if (r == 0)
		claim->port = port ?: picked;
	return r;
}

void ports_release(const struct policy *policy, struct port_claim *claim)
{
	Vb__Link__Claim message = VB__LINK__CLAIM__INIT;

	message.handle = claim->handle;
	if (claim->port && !policy_is_outdated(policy))
		(void)link_claim(&message, NULL);
	claim->port = 0;
}

static int bind_claimed(const struct policy *policy, struct port_claim *claim,
			const struct port_wish *wish)
{
	const uint16_t port = claim->port;
	const int r = wish->bind(wish->data, port);

	if (r == 0)
		return 0;
	ports_release(policy, claim);
	if (r == -EACCES && port < LINK_FIRST_UNPRIVILEGED_PORT)
		return refuse_by_key(
			"ports", EACCES,
			"port %u is privileged, and this session's worker lacks CAP_NET_BIND_SERVICE; use a port from %d up, or have the operator give verbsd that capability, and connect again",
			port, LINK_FIRST_UNPRIVILEGED_PORT);
	return r;
}

/* The kernel says the second if either address is a wildcard. */
static bool may_be_taken(int r)
{
	return r == -EADDRINUSE || r == -EADDRNOTAVAIL;
}

static uint32_t length_of(const Vb__Link__Range *range)
{
	return range->last - range->first + 1;
}

static uint16_t pick_source(const Vb__Link__Reach *reach)
{
	Vb__Link__Range *const *range = reach->source_ports;
	uint32_t count = 0, index;

	for (size_t i = 0; i < reach->n_source_ports; i++)
		count += length_of(range[i]);
	for (index = random_below(count); index >= length_of(*range); range++)
		index -= length_of(*range);
	return (uint16_t)((*range)->first + index);
}

/* Such a port has no claim, so to connect out costs no word with the supervisor. */
static int bind_source(const Vb__Link__Reach *reach, const struct port_wish *wish)
{
	int r = -EADDRINUSE;

	if (reach->n_source_ports == 0)
		return wish->bind(wish->data, 0);
	for (int i = 0; i < MAX_PICKS && may_be_taken(r); i++)
		r = wish->bind(wish->data, pick_source(reach));
	return r;
}

/* If `ports` has none left, the identifier may still mean to connect. Its listen is refused. */
static int bind_any(const struct policy *policy, struct port_claim *claim,
		    const struct port_wish *wish)
{
	for (int i = 0; i < MAX_PICKS; i++) {
		int r = claim_port(policy, claim, 0);

		if (r < 0)
			return r;
		if (claim->port == 0)
			break;
		r = bind_claimed(policy, claim, wish);
		if (!may_be_taken(r))
			return r;
	}
	return bind_source(policy->reach, wish);
}

int ports_bind(const struct policy *policy, struct port_claim *claim, const struct port_wish *wish)
{
	int r;

	if (claim->port)
		return refuse(EINVAL, "the identifier is bound already; make another");
	claim->address = wish->address;
	if (wish->port == 0)
		return wish->is_source ? bind_source(policy->reach, wish)
				       : bind_any(policy, claim, wish);
	r = claim_port(policy, claim, wish->port);
	return r < 0 ? r : bind_claimed(policy, claim, wish);
}

int ports_check_listen(const struct policy *policy, struct port_claim *claim, uint16_t port)
{
	if (port == 0)
		return refuse(EINVAL, "the identifier has no port; bind it before it listens");
	return claim->port == port ? 0 : claim_port(policy, claim, port);
}

int ports_review(const struct policy *policy, struct port_claim *claim)
{
	return claim->port && !policy_is_outdated(policy) ? claim_port(policy, claim, claim->port)
							  : 0;
}

int ports_review_accepted(const struct policy *policy, uint16_t port)
{
	const Vb__Link__Reach *reach = policy->reach;

	if (reach->ports == VB__LINK__REACH__PORTS__PORTS_ANY &&
	    port >= LINK_FIRST_UNPRIVILEGED_PORT)
		return 0;
	if (ranges_contain(reach->port_list, reach->n_port_list, port))
		return 0;
	return refuse_by_key("ports", EPERM, "port %u is no longer among the ports of tenant %s",
			     port, policy->tenant);
}
