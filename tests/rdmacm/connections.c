/* SPDX-License-Identifier: MIT */
/* Connecting, accepting, rejecting and disconnecting. */
#include <pthread.h>
#include <stdio.h>

#include "tests/rdmacm/rig.h"

/* How much private data each message carries on InfiniBand and RoCE. */
#define REQUEST_BYTES 56
#define ANSWER_BYTES 196
#define REJECTION_BYTES 148
#define DATAGRAM_REQUEST_BYTES 180
#define DATAGRAM_ANSWER_BYTES 136

TEST_CASE("connections");

static struct rdma_conn_param saying(const char *text)
{
	return (struct rdma_conn_param){ .private_data = text,
					 .private_data_len = (uint8_t)strlen(text),
					 .retry_count = 7,
					 .rnr_retry_count = 7 };
}

static void expect_data(const struct seen *seen, const char *text, size_t padded_size)
{
	char padded[sizeof(seen->data)] = "";

	(void)snprintf(padded, sizeof(padded), "%s", text);
	ck_assert_int_eq(seen->event.param.conn.private_data_len, padded_size);
	ck_assert_mem_eq(seen->data, padded, sizeof(padded));
}

TEST_LOOP(a_connection_carries_parameters_and_data_and_ends, 0, FAMILIES)
{
	struct rdma_conn_param request = saying("who is there?"), answer = saying("a server");
	struct pair pair = prepare_pair(_i);
	struct seen seen;

	request.responder_resources = 2;
	request.initiator_depth = 3;
	expect_ok(rdma_connect(pair.client, &request));
	seen = expect_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	pair.server = seen.event.id;
	expect_data(&seen, "who is there?", REQUEST_BYTES);
	ck_assert(seen.event.listen_id == pair.listener &&
		  pair.server->verbs == pair.client->verbs);
	ck_assert_int_eq(seen.event.param.conn.qp_num, pair.client->qp->qp_num);
	ck_assert_int_eq(seen.event.param.conn.responder_resources, 3);
	ck_assert_int_eq(seen.event.param.conn.initiator_depth, 2);
	expect_address(rdma_get_local_addr(pair.server), _i, rdma_get_src_port(pair.listener));
	expect_address(rdma_get_peer_addr(pair.server), _i, rdma_get_src_port(pair.client));

	create_qp(pair.server);
	expect_ok(rdma_accept(pair.server, &answer));
	seen = expect_event(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect_data(&seen, "a server", ANSWER_BYTES);
	ck_assert_int_eq(seen.event.param.conn.qp_num, pair.server->qp->qp_num);
	seen = expect_event(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_ptr_eq(seen.event.id, pair.server);
	expect_traffic(pair.client->qp, pair.server->qp);
	expect_traffic(pair.server->qp, pair.client->qp);

	expect_ok(rdma_disconnect(pair.client));
	expect_event(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
	expect_ok(rdma_disconnect(pair.server));
	expect_event(pair.client->channel, RDMA_CM_EVENT_DISCONNECTED);
	rdma_destroy_qp(pair.client);
	rdma_destroy_qp(pair.server);
	expect_ok(rdma_destroy_id(pair.client));
	expect_ok(rdma_destroy_id(pair.server));
	expect_ok(rdma_destroy_id(pair.listener));
}

TEST_LOOP(a_wildcard_listener_is_reached_and_its_connection_outlives_it, 0, FAMILIES)
{
	struct pair pair = { new_listener(RDMA_PS_TCP, wildcard_of(_i, 0)), new_id(RDMA_PS_TCP) };
	const __be16 port = rdma_get_src_port(pair.listener);

	resolve(pair.client, _i, port);
	create_qp(pair.client);
	expect_ok(rdma_connect(pair.client, NULL));
	accept_request(&pair);
	expect_address(rdma_get_local_addr(pair.server), _i, port);
	expect_ok(rdma_destroy_id(pair.listener));
	expect_traffic(pair.client->qp, pair.server->qp);
}

TEST(destroying_one_end_disconnects_the_other)
{
	const struct pair pair = connect_pair(IPV4);

	rdma_destroy_qp(pair.client);
	expect_ok(rdma_destroy_id(pair.client));
	expect_event(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
}

TEST(a_disconnect_does_not_overtake_the_last_message)
{
	const struct pair pair = connect_pair(IPV4);
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_recv_wr receive = {};
	struct ibv_wc wc;

	expect_ok(ibv_post_recv(pair.server->qp, &receive, &(struct ibv_recv_wr *){ NULL }));
	expect_ok(ibv_post_send(pair.client->qp, &send, &(struct ibv_send_wr *){ NULL }));
	expect_completion(pair.client->send_cq, IBV_WC_SUCCESS);
	expect_ok(rdma_disconnect(pair.client));
	expect_event(pair.server->channel, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert_int_eq(ibv_poll_cq(pair.server->recv_cq, 1, &wc), 1);
	ck_assert_int_eq(wc.status, IBV_WC_SUCCESS);
}

TEST(a_rejection_carries_data)
{
	const struct pair pair = prepare_pair(IPV4);
	struct seen seen;

	expect_ok(rdma_connect(pair.client, NULL));
	seen = expect_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect_ok(rdma_reject(seen.event.id, "busy", 4));
	expect_ok(rdma_destroy_id(seen.event.id));
	seen = expect_event(pair.client->channel, RDMA_CM_EVENT_REJECTED);
	ck_assert_int_eq(seen.event.status, REJECTED_BY_PROGRAM);
	expect_data(&seen, "busy", REJECTION_BYTES);
}

TEST(a_port_with_no_listener_rejects)
{
	const struct pair pair = prepare_pair(IPV4);

	expect_ok(rdma_destroy_id(pair.listener));
	expect_ok(rdma_connect(pair.client, NULL));
	ck_assert_int_eq(expect_event(pair.client->channel, RDMA_CM_EVENT_REJECTED).event.status,
			 REJECTED_NO_LISTENER);
}

TEST_LOOP(private_data_fits_up_to_its_limit, 0, 2)
{
	const struct pair pair = prepare_pair(IPV4);
	char text[REQUEST_BYTES + 2] = "";
	struct rdma_conn_param request = saying(memset(text, 'x', REQUEST_BYTES + (size_t)_i));
	struct seen seen;

	if (_i) {
		expect_error(rdma_connect(pair.client, &request), EINVAL);
		return;
	}
	expect_ok(rdma_connect(pair.client, &request));
	seen = expect_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect_data(&seen, text, REQUEST_BYTES);
}

static void move_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	expect_ok(rdma_init_qp_attr(id, &attr, &mask));
	expect_ok(ibv_modify_qp(qp, &attr, mask));
}

static struct ibv_qp *new_own_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC);
	struct ibv_qp *qp;

	attr.send_cq = attr.recv_cq = ibv_create_cq(id->verbs, 8, NULL, NULL, 0);
	qp = ibv_create_qp(ibv_alloc_pd(id->verbs), &attr);
	ck_assert_ptr_nonnull(qp);
	move_qp(id, qp, IBV_QPS_INIT);
	return qp;
}

static void start_own_qp(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		move_qp(id, qp, state);
}

TEST(a_program_manages_its_own_qps)
{
	struct pair pair = { new_listener(RDMA_PS_TCP, address_of(IPV4, 0)), new_id(RDMA_PS_TCP) };
	struct rdma_conn_param parameters = saying("");
	struct ibv_qp *client, *server;

	resolve(pair.client, IPV4, rdma_get_src_port(pair.listener));
	client = new_own_qp(pair.client);
	parameters.qp_num = client->qp_num;
	expect_ok(rdma_connect(pair.client, &parameters));

	pair.server = expect_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST).event.id;
	server = new_own_qp(pair.server);
	start_own_qp(pair.server, server);
	parameters.qp_num = server->qp_num;
	expect_ok(rdma_accept(pair.server, &parameters));

	expect_event(pair.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	start_own_qp(pair.client, client);
	expect_ok(rdma_establish(pair.client));
	expect_event(pair.server->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect_traffic(client, server);
	expect_traffic(server, client);
}

static void send_datagram(struct rdma_cm_id *from, struct rdma_ud_param *way, struct rdma_cm_id *to)
{
	struct ibv_mr *source = new_buffer(from->pd), *target = new_buffer(to->pd);
	struct ibv_sge out = { (uintptr_t)source->addr, sizeof("hello"), source->lkey };
	struct ibv_sge in = { (uintptr_t)target->addr, BUFFER_BYTES, target->lkey };
	struct ibv_recv_wr receive = { .sg_list = &in, .num_sge = 1 };
	struct ibv_send_wr send = {
		.sg_list = &out,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { ibv_create_ah(from->pd, &way->ah_attr), way->qp_num, way->qkey },
	};

	ck_assert_ptr_nonnull(send.wr.ud.ah);
	memcpy(source->addr, "hello", sizeof("hello"));
	expect_ok(ibv_post_recv(to->qp, &receive, &(struct ibv_recv_wr *){ NULL }));
	expect_ok(ibv_post_send(from->qp, &send, &(struct ibv_send_wr *){ NULL }));
	ck_assert_int_eq(expect_completion(to->recv_cq, IBV_WC_SUCCESS).src_qp, from->qp->qp_num);
	ck_assert_str_eq((char *)target->addr + sizeof(struct ibv_grh), "hello");
}

TEST_LOOP(a_datagram_identifier_learns_the_way_to_its_peer, 0, FAMILIES)
{
	struct pair pair = { new_listener(RDMA_PS_UDP, address_of(_i, 0)), new_id(RDMA_PS_UDP) };
	struct rdma_conn_param request = saying("which QP?"), answer = saying("this one");
	struct seen seen;

	resolve(pair.client, _i, rdma_get_src_port(pair.listener));
	create_qp(pair.client);
	expect_ok(rdma_connect(pair.client, &request));
	seen = expect_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect_data(&seen, "which QP?", DATAGRAM_REQUEST_BYTES);
	pair.server = seen.event.id;
	create_qp(pair.server);
	expect_ok(rdma_accept(pair.server, &answer));

	seen = expect_event(pair.client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect_data(&seen, "this one", DATAGRAM_ANSWER_BYTES);
	ck_assert_int_eq(seen.event.param.ud.qp_num, pair.server->qp->qp_num);
	ck_assert_int_eq(seen.event.param.ud.qkey, RDMA_UDP_QKEY);
	send_datagram(pair.client, &seen.event.param.ud, pair.server);
}

/* A synchronous identifier. With no port it is passive. */
static struct rdma_cm_id *new_endpoint(enum family family, __be16 port)
{
	const struct rdma_addrinfo hints = { .ai_flags = port ? 0 : RAI_PASSIVE,
					     .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = small_qp(IBV_QPT_RC);
	char service[sizeof("65535")];
	struct rdma_addrinfo *found;
	struct rdma_cm_id *id;

	(void)snprintf(service, sizeof(service), "%u", be16toh(port));
	expect_ok(rdma_getaddrinfo(hosts[family], service, &hints, &found));
	expect_ok(rdma_create_ep(&id, found, NULL, &attr));
	rdma_freeaddrinfo(found);
	return id;
}

static void *accept_one(void *listener)
{
	struct rdma_cm_id *id;

	return rdma_get_request(listener, &id) == 0 && rdma_accept(id, NULL) == 0 ? id : NULL;
}

TEST_LOOP(synchronous_endpoints_connect_by_name, 0, FAMILIES)
{
	struct rdma_cm_id *listener = new_endpoint(_i, 0), *client, *server;
	const __be16 port = rdma_get_src_port(listener);
	pthread_t thread;

	expect_ok(rdma_listen(listener, 1));
	expect_ok(pthread_create(&thread, NULL, accept_one, listener));
	client = new_endpoint(_i, port);
	expect_ok(rdma_connect(client, NULL));
	expect_ok(pthread_join(thread, (void **)&server));
	ck_assert_ptr_nonnull(server);
	expect_traffic(client->qp, server->qp);
	rdma_destroy_ep(server);
	rdma_destroy_ep(client);
	rdma_destroy_ep(listener);

	expect_error(rdma_connect(new_endpoint(_i, port), NULL), ECONNREFUSED);
}
