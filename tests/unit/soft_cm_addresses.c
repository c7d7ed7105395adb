/* SPDX-License-Identifier: MIT */
/* The soft connection manager's addresses and ports. */
#include <ifaddrs.h>
#include <netdb.h>

#include "base/gid.h"
#include "proto/fabric.h"
#include "tests/unit/soft_cm_rig.h"

CM_CASE("addresses");

static const struct clash {
	const char *first, *second;
	bool second_is_single_family;
	int error;
} clashes[] = {
	{ "127.0.0.1", "127.0.0.1", .error = EADDRINUSE },
	{ "::1", "::1", .error = EADDRINUSE },
	{ "127.0.0.1", "127.0.0.2" },
	{ "127.0.0.1", "::1" },
	{ "0.0.0.0", "127.0.0.1", .error = EADDRNOTAVAIL },
	{ "127.0.0.1", "0.0.0.0", .error = EADDRNOTAVAIL },
	{ "0.0.0.0", "::", .error = EADDRNOTAVAIL },
	{ "0.0.0.0", "::", .second_is_single_family = true },
	{ "::", "127.0.0.1", .error = EADDRNOTAVAIL },
};

TEST_EACH(sessions_share_the_ports, clashes)
{
	const struct clash *clash = &clashes[_i];
	const struct id first = id_new(SAME_SESSION, CM_SPACE_TCP);
	const struct id second = id_new(OTHER_SESSION, CM_SPACE_TCP);

	DONE(first, bind, AT(clash->first, PORT));
	DONE(second, set_option, CM_OPTION_FAMILY_ONLY,
	     clash->second_is_single_family || strchr(clash->second, '.'));
	ck_assert_int_eq(DO(second, bind, AT(clash->second, PORT)), -clash->error);
	if (!clash->error)
		return;
	ck_assert_str_eq(id_route(second).device, "");
	DONE(first, destroy_id);
	DONE(second, bind, AT(clash->second, PORT));
}

TEST(each_port_space_has_its_own_ports)
{
	static const enum cm_port_space spaces[] = { CM_SPACE_TCP, CM_SPACE_UDP, CM_SPACE_IB,
						     CM_SPACE_IPOIB };
	struct id listeners[ARRAY_SIZE(spaces)];

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		listeners[i] = id_listen(OTHER_SESSION, spaces[i], "0.0.0.0");
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		const struct id id = id_resolve(SAME_SESSION, spaces[i], "127.0.0.1");

		DONE(id, connect, PARAMETERS());
		id_take_request(listeners[i], NULL);
	}
}

TEST(identifiers_that_reuse_an_address_share_a_port_until_one_listens)
{
	struct id ids[3];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		ids[i] = id_new(i % PLACES, CM_SPACE_TCP);
		DONE(ids[i], set_option, CM_OPTION_REUSE_ADDRESS, 1);
	}
	DONE(ids[0], bind, AT("127.0.0.1", PORT));
	DONE(ids[1], bind, AT("127.0.0.1", PORT));
	ck_assert_int_eq(DO(ids[0], set_option, CM_OPTION_REUSE_ADDRESS, 0), -EINVAL);
	ck_assert_int_eq(DO(ids[0], listen, 1), -EADDRINUSE);
	DONE(ids[1], destroy_id);
	DONE(ids[0], listen, 1);
	ck_assert_int_eq(DO(ids[2], bind, AT("127.0.0.1", PORT)), -EADDRINUSE);
}

TEST(listening_without_an_address_takes_an_ephemeral_port)
{
	uint16_t ports[PLACES];

	for (enum place place = 0; place < PLACES; place++) {
		const struct id id = id_new(place, CM_SPACE_TCP);
		struct cm_route route;

		DONE(id, listen, 1);
		route = id_route(id);
		ports[place] = cm_address_port(&route.source);
		expect_address(&route.source, "0.0.0.0", ports[place]);
		ck_assert_uint_ge(ports[place], FABRIC_FIRST_EPHEMERAL_PORT);
		ck_assert_uint_le(ports[place], FABRIC_LAST_EPHEMERAL_PORT);
		ck_assert_uint_eq(route.guid, 0);
	}
	ck_assert_uint_ne(ports[0], ports[1]);
}

static const struct hearing {
	const char *listener, *destination;
	bool is_single_family, hears;
} hearings[] = {
	{ "0.0.0.0", "127.0.0.5", true, true }, { "0.0.0.0", "::1", true, false },
	{ "0.0.0.0", "0.0.0.0", true, true },	{ "::", "::1", true, true },
	{ "::", "127.0.0.1", false, true },	{ "::", "127.0.0.1", true, false },
	{ "::1", "::1", false, true },		{ "127.0.0.1", "127.0.0.2", true, false },
};

TEST_EACH(a_listener_hears_its_own_addresses, hearings)
{
	const struct hearing *hearing = &hearings[_i];
	const struct id listener = id_new(OTHER_SESSION, CM_SPACE_TCP);
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, hearing->destination);
	struct cm_route ours, theirs;

	DONE(listener, bind, AT(hearing->listener, PORT));
	DONE(listener, set_option, CM_OPTION_FAMILY_ONLY, hearing->is_single_family);
	DONE(listener, listen, 1);
	DONE(active, connect, PARAMETERS());
	if (!hearing->hears) {
		EXPECT(active, REJECTED, CM_REJECT_NO_LISTENER);
		return;
	}
	ours = id_route(active);
	theirs = id_route(id_take_request(listener, NULL));
	ck_assert_mem_eq(&theirs.source, &ours.destination, sizeof(theirs.source));
	ck_assert_mem_eq(&theirs.destination, &ours.source, sizeof(theirs.source));
	ck_assert_mem_eq(&theirs.paths[0], &ours.paths[0], sizeof(theirs.paths[0]));
	ck_assert_str_eq(theirs.device, "soft0");
}

static void expect_reachable(const char *host, const char *device)
{
	const struct id listener = id_listen(OTHER_SESSION, CM_SPACE_TCP, host);
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, host);
	struct cm_route route;

	ck_assert_str_eq(id_route(listener).device, device);
	DONE(active, connect, PARAMETERS());
	route = id_route(id_take_request(listener, NULL));
	expect_address(&route.source, host, PORT);
	ck_assert_str_eq(route.device, device);
	ck_assert_int_eq(gid_is_ipv4(route.source_gid.raw), route.source.any.sa_family == AF_INET);
	DONE(listener, destroy_id);
}

TEST(every_address_of_the_machine_is_the_first_devices)
{
	struct ifaddrs *interfaces;
	char host[NI_MAXHOST];

	expect_reachable("127.0.0.1", "soft0");
	expect_reachable("::1", "soft0");
	ck_assert_int_eq(getifaddrs(&interfaces), 0);
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
		if (each->ifa_addr && getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), host,
						  sizeof(host), NULL, 0, NI_NUMERICHOST) == 0)
			expect_reachable(strtok(host, "%"), "soft0");
	freeifaddrs(interfaces);
}

TEST(a_devices_own_gid_leads_to_it)
{
	const union ibv_gid gid = { .global = { htobe64(UINT64_C(0xfe80) << 48),
						soft_guid("soft1") } };
	char host[INET6_ADDRSTRLEN];

	expect_reachable(gid_format(gid.raw, host), "soft1");
	ck_assert_int_eq(soft_cm_claim(AT(host, 0)), SOFT_CLAIMS_ALONE);
}

TEST_LOOP(another_machine_is_unreachable, 0, 2)
{
	const char *far_host = _i ? FAR_IPV6 : FAR_IPV4, *near_host = _i ? "::1" : "127.0.0.1";
	const struct id id = id_new(SAME_SESSION, CM_SPACE_TCP);
	const union cm_address none = {};

	ck_assert_int_eq(soft_cm_claim(AT(far_host, 0)), SOFT_CLAIMS_NOT);
	ck_assert_int_eq(DO(id, bind, AT(far_host, PORT)), -EADDRNOTAVAIL);
	DONE(id, resolve_address, &none, AT(far_host, PORT), 1000);
	EXPECT(id, ADDR_ERROR, -ENETUNREACH);
	ck_assert_int_eq(DO(id, resolve_route, 1000), -EINVAL);

	ck_assert_int_eq(DO(id, resolve_address, &none, AT(_i ? "127.0.0.1" : "::1", PORT), 1000),
			 -EINVAL);
	DONE(id, resolve_address, &none, AT(near_host, PORT), 1000);
	EXPECT(id, ADDR_RESOLVED, 0);
}

static union cm_address ib_address(const char *host, enum cm_port_space space, uint16_t port)
{
	return (union cm_address){ .ib = {
					   .family = AF_IB,
					   .gid = cm_address_gid(AT(host, 0)),
					   .service_id = htobe64((uint64_t)space << 16 | port),
					   .service_id_mask =
						   htobe64(port ? UINT64_MAX : UINT64_MAX << 16),
				   } };
}

TEST(service_ids_name_ports_and_leave_all_private_data_to_the_program)
{
	const union cm_address any = ib_address("::", CM_SPACE_TCP, 0);
	const union cm_address there = ib_address("127.0.0.1", CM_SPACE_TCP, PORT);
	const struct id probe = id_new(SAME_SESSION, CM_SPACE_IB);
	const struct id datagram = id_new(SAME_SESSION, CM_SPACE_UDP);
	const struct id listener = id_new(OTHER_SESSION, CM_SPACE_IB);
	const struct id active = id_new(SAME_SESSION, CM_SPACE_TCP);
	struct cm_event event;

	/* Each librdmacm starts with this. */
	DONE(probe, bind, &any);
	ck_assert_int_eq(DO(datagram, bind, &any), -EPROTONOSUPPORT);

	DONE(listener, bind, &there);
	DONE(listener, listen, 1);
	ck_assert_int_eq(DO(active, bind, AT("127.0.0.1", PORT)), -EADDRINUSE);
	DONE(active, resolve_address, &(union cm_address){}, &there, 1000);
	DONE(active, resolve_route, 1000);
	ck_assert_int_eq(DO(active, connect, PARAMETERS(.private_data_len = 93)), -EINVAL);
	DONE(active, connect, PARAMETERS(.private_data_len = 92, .private_data = { 1, [91] = 2 }));
	id_take_request(listener, &event);
	ck_assert_uint_eq(event.parameters.private_data_len, 92);
	ck_assert_uint_eq(event.parameters.private_data[0], 1);
	ck_assert_uint_eq(event.parameters.private_data[91], 2);
}

TEST(operations_out_of_order_are_refused)
{
	const struct id id = id_new(SAME_SESSION, CM_SPACE_TCP);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT };
	int mask;

	ck_assert_int_eq(DO(id, bind, &(union cm_address){}), -EAFNOSUPPORT);
	ck_assert_int_eq(DO(id, init_qp_attr, &attr, &mask), -EINVAL);
	DONE(id, bind, AT("127.0.0.1", PORT));
	ck_assert_int_eq(DO(id, bind, AT("127.0.0.1", PORT + 1)), -EINVAL);
	ck_assert_int_eq(DO(id, resolve_route, 1000), -EINVAL);
	ck_assert_int_eq(DO(id, connect, PARAMETERS()), -EINVAL);
	ck_assert_int_eq(DO(id, accept, PARAMETERS(), 1), -EINVAL);
	ck_assert_int_eq(DO(id, reject, CM_REJECT_BY_PROGRAM, NULL, 0), -EINVAL);
	ck_assert_int_eq(DO(id, disconnect), -EINVAL);
	DONE(id, listen, 1);
	ck_assert_int_eq(DO(id, listen, 1), -EINVAL);
	ck_assert_int_eq(DO(id, set_option, CM_OPTION_REUSE_ADDRESS, 1), -EINVAL);
	ck_assert_int_eq(DO(id, set_option, CM_OPTION_FAMILY_ONLY, 1), -EINVAL);
	DONE(id, destroy_id);
	ck_assert_int_eq(DO(id, listen, 1), -ENOENT);
	expect_no_events();
}

TEST(joining_tells_the_way_to_a_group)
{
	struct id id = id_new(SAME_SESSION, CM_SPACE_UDP), membership = { id.cm, .owner = 1000 };
	const union ibv_gid gid = cm_address_gid(AT("239.1.2.3", 0));
	struct cm_event event;
	uint32_t dropped;

	ck_assert_int_eq(DO(id, join, AT("239.1.2.3", 0), false, 999, &dropped), -EINVAL);
	DONE(id, resolve_address, &(union cm_address){}, AT("239.1.2.3", 0), 1000);
	EXPECT(id, ADDR_RESOLVED, 0);
	ck_assert_int_eq(DO(id, join, AT("127.0.0.1", 0), false, 999, &dropped), -EINVAL);
	DONE(id, join, AT("239.1.2.4", 0), false, 999, &dropped);
	DONE(id, join, AT("239.1.2.3", 0), false, membership.owner, &membership.number);
	ck_assert_int_eq(id.cm->ops->leave(id.cm, dropped), 0);

	event = EXPECT(membership, MULTICAST_JOIN, 0);
	ck_assert_mem_eq(&event.ah_attr.grh.dgid, &gid, sizeof(gid));
	ck_assert_uint_eq(event.ah_attr.grh.sgid_index, RIG_GID_IPV4);
	ck_assert_uint_eq(event.parameters.qp_num, 0xffffff);
	ck_assert_uint_eq(event.parameters.qkey, 0x01234567);
	expect_no_events();
	DONE(id, destroy_id);
	ck_assert_int_eq(DO(membership, leave), -ENOENT);
}
