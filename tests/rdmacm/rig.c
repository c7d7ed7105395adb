/* SPDX-License-Identifier: MIT */
#include "tests/rdmacm/rig.h"

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

const char *hosts[FAMILIES];

union address wildcard_of(enum family family, __be16 port)
{
	union address address = {};

	address.any.sa_family = family == IPV4 ? AF_INET : AF_INET6;
	/* Both families have it in the same place. */
	address.in.sin_port = port;
	return address;
}

union address address_of(enum family family, __be16 port)
{
	union address address = wildcard_of(family, port);
	void *host = family == IPV4 ? (void *)&address.in.sin_addr : &address.in6.sin6_addr;

	ck_assert_int_eq(inet_pton(address.any.sa_family, hosts[family], host), 1);
	return address;
}

void expect_address(const struct sockaddr *address, enum family family, __be16 port)
{
	const union address *got = (const union address *)address;
	const union address wanted = address_of(family, port);

	ck_assert_int_eq(got->any.sa_family, wanted.any.sa_family);
	ck_assert_int_eq(be16toh(got->in.sin_port), be16toh(port));
	if (family == IPV4)
		ck_assert_mem_eq(&got->in.sin_addr, &wanted.in.sin_addr, sizeof(struct in_addr));
	else
		ck_assert_mem_eq(&got->in6.sin6_addr, &wanted.in6.sin6_addr,
				 sizeof(struct in6_addr));
}

struct seen expect_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct seen seen = {};

	expect_ok(rdma_get_cm_event(channel, &event));
	ck_assert_msg(event->event == type, "%s came with status %d, and not %s",
		      rdma_event_str(event->event), event->status, rdma_event_str(type));
	seen.event = *event;
	/* Both kinds of parameters start with these two. */
	if (event->param.conn.private_data_len > 0)
		memcpy(seen.data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	expect_ok(rdma_ack_cm_event(event));
	return seen;
}

bool is_readable(int fd, int timeout_ms)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	ck_assert_int_ge(poll(&wanted, 1, timeout_ms), 0);
	ck_assert_int_eq(wanted.revents & ~POLLIN, 0);
	return wanted.revents;
}

/* A test leaves what it made to the end of its process. This tells a leak checker so. */
static void keep(void *made)
{
	static void *volatile kept[64];
	static size_t count;

	kept[count++ % ARRAY_SIZE(kept)] = made;
}

struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	ck_assert_msg(channel, "there is no event channel: %s", strerror(errno));
	keep(channel);
	return channel;
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	expect_ok(rdma_create_id(new_channel(), &id, NULL, space));
	keep(id);
	return id;
}

struct rdma_cm_id *new_listener(enum rdma_port_space space, union address address)
{
	struct rdma_cm_id *id = new_id(space);

	expect_ok(rdma_bind_addr(id, &address.any));
	expect_ok(rdma_listen(id, 0));
	ck_assert_int_ne(rdma_get_src_port(id), 0);
	return id;
}

void resolve(struct rdma_cm_id *id, enum family family, __be16 port)
{
	union address address = address_of(family, port);

	expect_ok(rdma_resolve_addr(id, NULL, &address.any, TIMEOUT_MS));
	ck_assert_ptr_eq(expect_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED).event.id, id);
	expect_ok(rdma_resolve_route(id, TIMEOUT_MS));
	expect_event(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct ibv_qp_init_attr small_qp(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr){ .cap = { 4, 4, 1, 1 }, .qp_type = type, .sq_sig_all = 1 };
}

void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = small_qp(id->qp_type);

	expect_ok(rdma_create_qp(id, NULL, &attr));
}

struct pair prepare_pair(enum family family)
{
	const struct pair pair = { new_listener(RDMA_PS_TCP, address_of(family, 0)),
				   new_id(RDMA_PS_TCP) };

	resolve(pair.client, family, rdma_get_src_port(pair.listener));
	create_qp(pair.client);
	return pair;
}

void accept_request(struct pair *pair)
{
	pair->server =
		expect_event(pair->listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).event.id;
	create_qp(pair->server);
	expect_ok(rdma_accept(pair->server, NULL));
	expect_event(pair->client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(pair->server->channel, RDMA_CM_EVENT_ESTABLISHED);
}

struct pair connect_pair(enum family family)
{
	struct pair pair = prepare_pair(family);

	expect_ok(rdma_connect(pair.client, NULL));
	accept_request(&pair);
	return pair;
}

struct ibv_mr *new_buffer(struct ibv_pd *pd)
{
	void *pages = mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, pages, BUFFER_BYTES,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
					       IBV_ACCESS_REMOTE_READ);

	ck_assert_msg(mr, "there is no MR: %s", strerror(errno));
	return mr;
}

struct ibv_wc expect_completion(struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(cq, 1, &wc)) == 0)
		sched_yield();
	ck_assert_int_eq(count, 1);
	ck_assert_int_eq(wc.status, status);
	return wc;
}

void expect_traffic(struct ibv_qp *from, struct ibv_qp *to)
{
	struct ibv_mr *source = new_buffer(from->pd), *target = new_buffer(to->pd);
	struct ibv_sge out = { (uintptr_t)source->addr, BUFFER_BYTES, source->lkey };
	struct ibv_sge in = { (uintptr_t)target->addr, BUFFER_BYTES, target->lkey };
	struct ibv_send_wr send = { .sg_list = &out, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_recv_wr receive = { .sg_list = &in, .num_sge = 1 };

	for (size_t i = 0; i < BUFFER_BYTES; i++)
		((char *)source->addr)[i] = (char)(i % 101 + 1);
	expect_ok(ibv_post_recv(to, &receive, &(struct ibv_recv_wr *){ NULL }));
	expect_ok(ibv_post_send(from, &send, &(struct ibv_send_wr *){ NULL }));
	expect_completion(from->send_cq, IBV_WC_SUCCESS);
	ck_assert_int_eq(expect_completion(to->recv_cq, IBV_WC_SUCCESS).byte_len, BUFFER_BYTES);
	ck_assert_mem_eq(source->addr, target->addr, BUFFER_BYTES);
	expect_ok(ibv_dereg_mr(source));
	expect_ok(ibv_dereg_mr(target));
}

int main(int argc, char **argv)
{
	if (argc != 1 + FAMILIES)
		errx(2, "usage: rdmacm IPV4_ADDRESS IPV6_ADDRESS");
	memcpy(hosts, argv + 1, sizeof(hosts));
	return tap_main();
}
