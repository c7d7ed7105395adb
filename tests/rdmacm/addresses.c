/* SPDX-License-Identifier: MIT */
/* Binding, resolving and options. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <infiniband/ib.h>

#include "tests/rdmacm/rig.h"

TEST_CASE("addresses");

static int set_option(struct rdma_cm_id *id, int name, void *value, size_t size)
{
	return rdma_set_option(id, RDMA_OPTION_ID, name, value, size);
}

static bool has_gid(const struct rdma_cm_id *id, const union ibv_gid *gid)
{
	union ibv_gid each;

	for (int i = 0; ibv_query_gid(id->verbs, id->port_num, i, &each) == 0; i++)
		if (memcmp(&each, gid, sizeof(each)) == 0)
			return true;
	return false;
}

TEST_LOOP(a_route_has_a_device_and_a_path, 0, FAMILIES)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	const struct rdma_ib_addr *ends = &id->route.addr.addr.ibaddr;
	struct ibv_context **devices;
	int count, at = 0;

	resolve(id, _i, htobe16(7471));
	ck_assert_int_ne(rdma_get_src_port(id), 0);
	expect_address(rdma_get_local_addr(id), _i, rdma_get_src_port(id));
	expect_address(rdma_get_peer_addr(id), _i, htobe16(7471));
	ck_assert(id->port_num == 1 && has_gid(id, &ends->sgid));
	ck_assert_mem_eq(&ends->sgid, &ends->dgid, sizeof(ends->sgid));
	ck_assert_int_eq(id->route.num_paths, 1);
	ck_assert_mem_eq(&id->route.path_rec->dgid, &ends->dgid, sizeof(ends->dgid));
	ck_assert_int_eq(id->route.path_rec->pkey, 0xffff);
	ck_assert_int_eq(id->route.path_rec->mtu, IBV_MTU_4096);

	devices = rdma_get_devices(&count);
	while (at < count && devices[at] != id->verbs)
		at++;
	ck_assert_int_lt(at, count);
	rdma_free_devices(devices);
}

TEST_LOOP(a_port_is_taken_until_its_identifier_goes, 0, FAMILIES)
{
	struct rdma_cm_id *first = new_listener(RDMA_PS_TCP, address_of(_i, 0));
	struct rdma_cm_id *second = new_id(RDMA_PS_TCP), *datagrams = new_id(RDMA_PS_UDP);
	union address address = address_of(_i, rdma_get_src_port(first));

	ck_assert_ptr_nonnull(first->verbs);
	expect_error(rdma_bind_addr(second, &address.any), EADDRINUSE);
	expect_ok(rdma_bind_addr(datagrams, &address.any));
	expect_ok(rdma_destroy_id(first));
	expect_ok(rdma_bind_addr(second, &address.any));
	expect_error(rdma_bind_addr(second, &address.any), EINVAL);
}

TEST(an_address_of_another_host_cannot_be_bound)
{
	union address address = wildcard_of(IPV4, 0);

	ck_assert_int_eq(inet_pton(AF_INET, "203.0.113.99", &address.in.sin_addr), 1);
	expect_error(rdma_bind_addr(new_id(RDMA_PS_TCP), &address.any), EADDRNOTAVAIL);
}

TEST(listening_binds_and_a_wildcard_has_no_device)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	expect_ok(rdma_listen(id, 1));
	ck_assert(rdma_get_src_port(id) != 0 && !id->verbs);
	expect_error(rdma_disconnect(id), EINVAL);
}

/* librdmacm takes this family only if its first try of it has worked. */
TEST(af_ib_is_there)
{
	struct sockaddr_ib address = { .sib_family = AF_IB,
				       .sib_sid = htobe64(RDMA_IB_IP_PS_TCP),
				       .sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK) };
	struct rdma_cm_id *id = new_id(RDMA_PS_IB);

	expect_ok(rdma_bind_addr(id, (struct sockaddr *)&address));
	ck_assert(rdma_get_local_addr(id)->sa_family == AF_IB && rdma_get_src_port(id) != 0);
}

TEST(reuseaddr_shares_a_port_until_one_listens)
{
	struct rdma_cm_id *ids[] = { new_id(RDMA_PS_TCP), new_id(RDMA_PS_TCP) };
	union address address = address_of(IPV4, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		expect_ok(set_option(ids[i], RDMA_OPTION_ID_REUSEADDR, &(int){ 1 }, sizeof(int)));
		expect_ok(rdma_bind_addr(ids[i], &address.any));
		address = address_of(IPV4, rdma_get_src_port(ids[i]));
	}
	expect_error(rdma_listen(ids[0], 1), EADDRINUSE);
}

TEST_LOOP(afonly_leaves_ipv4_to_another_listener, 0, 2)
{
	struct rdma_cm_id *six = new_id(RDMA_PS_TCP), *four = new_id(RDMA_PS_TCP);
	union address address = wildcard_of(IPV6, 0);

	expect_ok(set_option(six, RDMA_OPTION_ID_AFONLY, &(int){ _i }, sizeof(int)));
	expect_ok(rdma_bind_addr(six, &address.any));
	address = wildcard_of(IPV4, rdma_get_src_port(six));
	if (_i)
		expect_ok(rdma_bind_addr(four, &address.any));
	else
		expect_error(rdma_bind_addr(four, &address.any), EADDRNOTAVAIL);
}

TEST(the_type_of_service_and_the_timeout_reach_the_qp)
{
	struct pair pair = { new_listener(RDMA_PS_TCP, address_of(IPV4, 0)), new_id(RDMA_PS_TCP) };
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	expect_error(set_option(pair.client, RDMA_OPTION_ID_TOS, &(int){ 0 }, sizeof(int)), EINVAL);
	expect_error(set_option(pair.client, 99, &(int){ 0 }, sizeof(int)), ENOSYS);
	expect_ok(set_option(pair.client, RDMA_OPTION_ID_TOS, &(uint8_t){ 32 }, 1));
	expect_ok(set_option(pair.client, RDMA_OPTION_ID_ACK_TIMEOUT, &(uint8_t){ 21 }, 1));
	resolve(pair.client, IPV4, rdma_get_src_port(pair.listener));
	create_qp(pair.client);
	expect_ok(rdma_connect(pair.client, NULL));
	accept_request(&pair);

	expect_ok(ibv_query_qp(pair.client->qp, &attr, IBV_QP_AV | IBV_QP_TIMEOUT, &init));
	ck_assert_int_eq(attr.ah_attr.grh.traffic_class, 32);
	ck_assert_int_eq(attr.timeout, 21);
}

/* These are of rdma-core 60, and the headers may be older. */
TEST(a_program_posts_events_and_resolves_names_through_its_channel)
{
	enum {
		ADDRINFO_RESOLVED = 16,
		USER = 18
	};
	int (*post)(struct rdma_cm_id *, int, int, uint64_t) =
		dlsym(RTLD_DEFAULT, "rdma_write_cm_event");
	int (*look_up)(struct rdma_cm_id *, const char *, const char *, const void *) =
		dlsym(RTLD_DEFAULT, "rdma_resolve_addrinfo");
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	const uint64_t argument = 0x1122334455667788;
	struct rdma_cm_event *event;

	if (!post || !look_up)
		tap_skip("this librdmacm cannot");
	expect_ok(post(id, USER, 7, argument));
	expect_ok(rdma_get_cm_event(id->channel, &event));
	ck_assert((int)event->event == USER && event->status == 7 && event->id == id);
	ck_assert_mem_eq(&event->param, &argument, sizeof(argument));
	expect_ok(rdma_ack_cm_event(event));

	expect_ok(look_up(id, hosts[IPV4], "7471", NULL));
	expect_event(id->channel, (enum rdma_cm_event_type)ADDRINFO_RESOLVED);
	expect_ok(rdma_destroy_id(id));
}
