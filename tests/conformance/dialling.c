/* SPDX-License-Identifier: MIT */
/* Connecting by address. */
#include "tests/harness/dialling.h"

#include <arpa/inet.h>
#include <pthread.h>

#include "base/gid.h"
#include "tests/conformance/suite.h"

/* For documentation, and routed nowhere. No device of a test has it. */
#define FOREIGN_HOST "203.0.113.9"

static void expect_data(const struct vb_connection *connection, size_t length, int seed)
{
	size_t padded;
	const uint8_t *data = vb_connection_private_data(connection, &padded);

	ck_assert_uint_ge(padded, length);
	expect_pattern(data, length, seed);
	expect_zeroes(data + length, padded - length);
}

DAEMON_CASE("dialling", .skip = UNLESS_CONNECTION_MANAGER, .tear_down = expect_release);

TEST(both_ends_know_the_device_and_the_addresses)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled ends = dial_pair(client, server, &where);

	ck_assert_str_eq(vb_connection_device(ends.client), target.device);
	ck_assert_str_eq(vb_connection_device(ends.server), target.device);
	ck_assert_str_eq(vb_connection_peer_address(ends.client), where.address);
	ck_assert_str_eq(vb_connection_local_address(ends.server), where.address);
	ck_assert_str_eq(vb_connection_peer_address(ends.server),
			 vb_connection_local_address(ends.client));
	ck_assert_ptr_eq(vb_qp_of_connection(ends.client), client->qp);
	ck_assert(!is_readable(vb_connection_fd(ends.client)));
	ck_assert(!is_readable(vb_listener_fd(where.listener)));

	expect_ok(vb_close_listener(where.listener));
	check_traffic((struct pair){ client, server });
	check_traffic((struct pair){ server, client });
}

struct acceptor {
	struct peer *peer;
	struct vb_listener *listener;
	struct vb_connection *connection;
};

static void *accept_one(void *argument)
{
	struct acceptor *acceptor = argument;
	uint8_t data[VB_MAX_ACCEPT_DATA];

	pattern_fill(data, sizeof(data), 2);
	expect_ok(vb_get_request(acceptor->listener, -1, &acceptor->connection));
	expect_ok(vb_prepare_qp(acceptor->connection, acceptor->peer->qp));
	post_recv(acceptor->peer, 7, 0, 100);
	expect_ok(vb_accept(
		acceptor->connection, acceptor->peer->qp,
		&VB_CONNECTION_ATTR(.private_data = data, .private_data_length = sizeof(data))));
	return NULL;
}

/* With a session for each thread, and with one for both. */
TEST_LOOP(the_calls_that_wait_carry_the_most_private_data, 0, 2)
{
	struct peer *client = PEER(), *server = PEER(.beside = _i ? client : NULL);
	const struct server where = serve(server->session);
	struct acceptor acceptor = { server, where.listener };
	struct vb_connection *connection;
	uint8_t data[VB_MAX_DIAL_DATA];
	pthread_t thread;

	pattern_fill(data, sizeof(data), 1);
	ck_assert_int_eq(pthread_create(&thread, NULL, accept_one, &acceptor), 0);
	expect_ok(vb_resolve(client->session, where.address, NULL, &connection));
	expect_ok(vb_dial(
		connection, client->qp,
		&VB_CONNECTION_ATTR(.private_data = data, .private_data_length = sizeof(data))));
	post_send(client, 8, 0, 100);
	expect_success(client->send_cq, 8);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);

	expect_success(server->recv_cq, 7);
	expect_data(acceptor.connection, VB_MAX_DIAL_DATA, 1);
	expect_data(connection, VB_MAX_ACCEPT_DATA, 2);
}

TEST(a_rejected_qp_keeps_its_receives_and_is_dialled_again)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	struct vb_connection *first, *request;
	uint8_t data[VB_MAX_REJECT_DATA + 1];

	pattern_fill(data, sizeof(data), 3);
	expect_ok(vb_resolve(client->session, where.address, NULL, &first));
	expect_ok(vb_prepare_qp(first, client->qp));
	post_recv(client, 5, 0, 100);
	ck_assert_int_eq(
		vb_dial(first, client->qp, NO_WAIT(.private_data = data, .private_data_length = 3)),
		-EINPROGRESS);
	request = wait_request(where.listener);
	expect_data(request, 3, 3);
	expect_refusal(vb_reject(request, data, sizeof(data)), EMSGSIZE, "carries 148");
	expect_ok(vb_reject(request, data, VB_MAX_REJECT_DATA));
	expect_refusal(vb_accept(request, server->qp, NULL), ECONNABORTED, "has been rejected");
	expect_refusal(wait_change(first, -EINPROGRESS), ECONNABORTED, "rejected the request");
	expect_data(first, VB_MAX_REJECT_DATA, 3);

	dial_pair(client, server, &where);
	expect_ok(vb_close_connection(first));
	post_send(server, 6, 0, 100);
	expect_success(client->recv_cq, 5);
}

/* The request is closed, or its listener is closed while it waits. */
TEST_LOOP(a_request_that_is_dropped_is_rejected, 0, 2)
{
	struct peer *client = PEER();
	const struct server where = serve(PEER()->session);
	struct vb_connection *connection = start_dial(client, where.address, NULL);

	wait_readable(vb_listener_fd(where.listener));
	expect_ok(_i ? vb_close_listener(where.listener)
		     : vb_close_connection(wait_request(where.listener)));
	expect_refusal(wait_change(connection, -EINPROGRESS), ECONNABORTED, "rejected");
}

TEST(nobody_listens)
{
	struct peer *client = PEER();
	const struct server where = serve(client->session);
	struct vb_connection *connection;

	expect_ok(vb_close_listener(where.listener));
	expect_ok(vb_resolve(client->session, where.address, NULL, &connection));
	expect_refusal(vb_dial(connection, client->qp, NULL), ECONNREFUSED, "nobody listens");
	expect_refusal(vb_check_connection(connection), ECONNREFUSED, where.address);
	ck_assert_ptr_null(vb_qp_of_connection(connection));
}

TEST(a_dial_times_out)
{
	struct peer *client = PEER();
	const struct server where = serve(PEER()->session);
	struct vb_connection *connection;

	expect_refusal(vb_get_request(where.listener, 1, &connection), EAGAIN,
		       "no connection request");
	expect_ok(vb_resolve(client->session, where.address, NULL, &connection));
	expect_refusal(vb_dial(connection, client->qp, &VB_CONNECTION_ATTR(.timeout_ms = 300)),
		       ETIMEDOUT, "within 300 ms");
	expect_state(client->qp, IBV_QPS_INIT);
}

/* The client gives up after the request has been taken, or before. */
TEST_LOOP(a_request_that_was_given_up_makes_no_connection, 0, 2)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	struct vb_connection *connection = start_dial(client, where.address, NULL), *request = NULL;

	wait_readable(vb_listener_fd(where.listener));
	if (_i == 0)
		request = wait_request(where.listener);
	expect_ok(vb_close_connection(connection));

	/* It is passed over, unless the news is still on its way. */
	if (request || vb_get_request(where.listener, 0, &request) != -EAGAIN)
		expect_refusal(vb_accept(request, server->qp, NULL), ECONNABORTED, "given up");
	ck_assert(!is_readable(vb_listener_fd(where.listener)));
}

/* The client closes, the server closes, or the client's session ends. */
TEST_LOOP(a_disconnect_comes_after_the_messages_and_flushes_the_rest, 0, 3)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled ends = dial_pair(client, server, &where);
	struct peer *leaver = _i == 1 ? server : client, *other = leaver->remote;
	struct vb_connection *left = _i == 1 ? ends.client : ends.server;

	post_recv(other, 1, 0, 100);
	post_recv(other, 2, 0, 100);
	post_send(leaver, 3, 0, 100);
	expect_success(leaver->send_cq, 3);
	if (_i == 2) {
		vb_disconnect(TAKE_PTR(client->session));
	} else {
		expect_ok(vb_close_connection(_i == 1 ? ends.server : ends.client));
		expect_state(leaver->qp, IBV_QPS_ERR);
	}

	expect_refusal(wait_change(left, 0), ENOTCONN, "has disconnected");
	expect_refusal(vb_check_connection(left), ENOTCONN, "has disconnected");
	expect_success(other->recv_cq, 1);
	expect_flush(other->recv_cq, 2);
	expect_ok(vb_close_connection(left));
}

TEST(a_qp_may_go_before_its_connection)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled ends = dial_pair(client, server, &where);

	expect_ok(vb_destroy_qp(client->qp));
	ck_assert_ptr_null(vb_qp_of_connection(ends.client));
	expect_ok(vb_close_connection(ends.client));
	expect_refusal(wait_change(ends.server, 0), ENOTCONN, "has disconnected");
}

/* The old connection is checked before it is closed, or not. */
TEST_LOOP(a_qp_that_was_reset_has_left_its_connection, 0, 2)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled old = dial_pair(client, server, &where);

	expect_ok(vb_close_connection(old.client));
	peer_move(server, IBV_QPS_RESET);
	ck_assert_ptr_null(vb_qp_of_connection(old.server));
	dial_pair(PEER(), server, &where);

	if (_i)
		expect_refusal(wait_change(old.server, 0), ENOTCONN, "has disconnected");
	expect_ok(vb_close_connection(old.server));
	check_send(server, 10);
}

TEST(a_mistake_changes_nothing)
{
	struct peer *client = PEER(), *server = PEER();
	struct peer *datagrams = PEER(.beside = client, .type = IBV_QPT_UD);
	const struct server where = serve(server->session);
	const char data[VB_MAX_ACCEPT_DATA + 1] = {};
	struct dialled ends;

	expect_ok(vb_resolve(client->session, where.address, NULL, &ends.client));
	expect_refusal(vb_dial(ends.client, datagrams->qp, NULL), EINVAL, "RC QP");
	expect_refusal(vb_dial(ends.client, server->qp, NULL), EINVAL, "its own session");
	expect_refusal(vb_accept(ends.client, client->qp, NULL), EINVAL, "use vb_dial()");
	expect_refusal(vb_dial(ends.client, client->qp, NO_WAIT(.timeout_ms = 1)), EINVAL,
		       "no timeout");
	expect_refusal(vb_dial(ends.client, client->qp, &VB_CONNECTION_ATTR(.flags = 2)), EINVAL,
		       "flags");
	expect_refusal(vb_dial(ends.client, client->qp,
			       NO_WAIT(.private_data = data, .private_data_length = 57)),
		       EMSGSIZE, "carries 56");
	ck_assert_int_eq(vb_dial(ends.client, client->qp, NO_WAIT()), -EINPROGRESS);
	expect_refusal(vb_dial(ends.client, client->qp, NULL), EINVAL, "has its QP already");

	ends.server = wait_request(where.listener);
	expect_refusal(vb_dial(ends.server, server->qp, NULL), EINVAL, "use vb_accept()");
	expect_refusal(vb_accept(ends.server, server->qp,
				 NO_WAIT(.private_data = data, .private_data_length = 197)),
		       EMSGSIZE, "carries 196");
	complete_dial(ends, client, server);
	check_send(client, 10);
}

TEST(what_is_closed_is_refunded)
{
	struct peer *client = own_peer(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled ends = dial_pair(client, server, &where);

	ck_assert_uint_eq(in_use("cm_ids"), 3);
	ck_assert_uint_eq(in_use("channels"), 3);
	expect_ok(vb_close_connection(ends.client));
	expect_ok(vb_close_connection(ends.server));
	expect_ok(vb_close_listener(where.listener));
	ck_assert_uint_eq(in_use("cm_ids"), 0);
	ck_assert_uint_eq(in_use("channels"), 0);
}

TEST(a_request_that_the_quota_has_no_room_for_is_rejected)
{
	struct vb_connection *connection, *request;
	struct server where;

	OWN_DAEMON(.tenant = "max_channels = 2");
	where = serve(PEER()->session);
	connection = start_dial(PEER(), where.address, NULL);
	expect_refusal(vb_get_request(where.listener, -1, &request), EDQUOT, "max_channels");
	expect_refusal(wait_change(connection, -EINPROGRESS), ECONNABORTED, "rejected");
	ck_assert_uint_eq(in_use("cm_ids"), 1);
}

TEST(the_end_of_the_session_wakes_its_listeners_and_connections)
{
	struct peer *client = own_peer(), *server = PEER();
	const struct server where = serve(server->session);
	const struct dialled ends = dial_pair(client, server, &where);
	struct vb_connection *request;

	expect_ok(vb_admin_revoke_session(the_admin(), newest_session()));
	expect_refusal(vb_get_request(where.listener, -1, &request), ECONNRESET, "revoked");
	expect_refusal(wait_change(ends.server, 0), ECONNRESET, "revoked");
	expect_refusal(wait_change(ends.client, 0), ENOTCONN, "has disconnected");
	expect_ok(vb_close_connection(ends.server));
	expect_ok(vb_close_listener(where.listener));
}

/* Addresses */

/* If any of the port's GIDs is an IPv4 address, `first` is one of those. */
static void expect_ipv4_first(struct vb_context *context, const char *first)
{
	bool has_ipv4 = false;

	for (int i = 0; i < target.port.gid_tbl_len; i++) {
		char text[INET_ADDRSTRLEN];
		union ibv_gid gid;

		expect_ok(vb_query_gid(context, 1, i, &gid));
		if (!gid_is_ipv4(gid.raw))
			continue;
		has_ipv4 = true;
		if (strcmp(inet_ntop(AF_INET, gid.raw + GID_IPV4_OFFSET, text, sizeof(text)),
			   first) == 0)
			return;
	}
	ck_assert_msg(!has_ipv4, "%s is not one of the port's IPv4 addresses", first);
}

TEST(every_listed_host_reaches_a_listener_on_every_address)
{
	struct peer *server = PEER();
	struct server where = serve(server->session);
	struct vb_host **hosts;
	int reached = 0;

	expect_ok(vb_get_host_list(server->session, &hosts));
	for (struct vb_host **host = hosts; *host; host++, reached++) {
		const bool is_ipv6 = strchr((*host)->address, ':');
		struct peer *client = PEER();

		ck_assert_str_eq((*host)->device, target.device);
		ck_assert_uint_eq((*host)->port, 1);
		snprintf(where.address, sizeof(where.address), "%s%s%s:%u", is_ipv6 ? "[" : "",
			 (*host)->address, is_ipv6 ? "]" : "", vb_listener_port(where.listener));
		ck_assert_str_eq(vb_connection_peer_address(
					 dial_pair(client, PEER(.beside = server), &where).client),
				 where.address);
		check_send(client, 10);
	}
	ck_assert_int_gt(reached, 0);
	if (on_soft())
		ck_assert_str_eq(hosts[0]->address, "127.0.0.1");
	else if (on_roce())
		expect_ipv4_first(server->context, hosts[0]->address);
	vb_free_host_list(hosts);
}

static const char *const loopbacks[][2] = {
	{ "localhost", "127.0.0.1" },
	{ "[::1]", "[::1]" },
};

TEST_EACH(a_name_and_an_address_in_brackets_work_at_both_ends, loopbacks, .omit_if = !on_soft())
{
	struct peer *client = PEER(), *server = PEER();
	char address[VB_ADDRESS_SIZE], expected[VB_ADDRESS_SIZE];
	struct server where;

	snprintf(address, sizeof(address), "%s:0", loopbacks[_i][0]);
	expect_ok(vb_listen(server->session, address, &where.listener));
	snprintf(where.address, sizeof(where.address), "%s:%u", loopbacks[_i][0],
		 vb_listener_port(where.listener));
	snprintf(expected, sizeof(expected), "%s:%u", loopbacks[_i][1],
		 vb_listener_port(where.listener));
	expect_refusal(vb_listener_address(where.listener, address, strlen(expected)), ERANGE,
		       "VB_ADDRESS_SIZE");
	expect_ok(vb_listener_address(where.listener, address, strlen(expected) + 1));
	ck_assert_str_eq(address, expected);
	ck_assert_str_eq(vb_connection_peer_address(dial_pair(client, server, &where).client),
			 expected);
	check_send(client, 10);
}

TEST(the_tenants_ports_and_peers_are_named)
{
	struct vb_connection *connection;
	struct vb_listener *listener;
	struct vb_session *session;

	OWN_DAEMON(.tenant = "ports = 20000-29999\npeers = " FOREIGN_HOST);
	session = PEER()->session;
	expect_refusal(vb_listen(session, ":7471", &listener), EPERM, "ports");
	expect_refusal(vb_resolve(session, serve(session).address, NULL, &connection), EPERM,
		       "peers");
}

TEST(what_is_no_address_is_refused)
{
	static const char *const malformed[] = {
		NULL,	    "",	      "7471",  "node",	  "node:", "node:65536", "node:-1",
		"node:ssh", "::1:80", "[::1]", "[::1:80", "[]:80", "[node]:80",	 "[127.0.0.1]:80",
	};
	struct vb_session *session = PEER()->session;
	struct vb_connection *connection;
	struct vb_listener *listener;

	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		expect_refusal(vb_listen(session, malformed[i], &listener), EINVAL, "HOST:PORT");
		expect_refusal(vb_resolve(session, malformed[i], NULL, &connection), EINVAL,
			       "HOST:PORT");
	}
	expect_refusal(vb_resolve(session, ":7471", NULL, &connection), EINVAL, "has no host");
	expect_refusal(vb_resolve(session, "127.0.0.1:7471", &VB_RESOLVE_ATTR(.source = "[::1]:0"),
				  &connection),
		       EINVAL, "the other IPv6");
}

/* To connect a UDP socket sends nothing. */
static bool has_route_to_foreign_host(void)
{
	_cleanup_(closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const struct sockaddr_in address = { AF_INET, htons(7471), { inet_addr(FOREIGN_HOST) } };

	return connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

TEST(an_address_that_no_device_has_or_reaches)
{
	struct vb_session *session = PEER()->session;
	struct vb_connection *connection;
	struct vb_listener *listener;

	if (!on_soft() && has_route_to_foreign_host())
		tap_skip("the host has a default route, which may lead through the device");
	expect_refusal(vb_resolve(session, FOREIGN_HOST ":7471", NULL, &connection), EHOSTUNREACH,
		       "no device of yours reaches " FOREIGN_HOST);
	expect_refusal(vb_listen(session, FOREIGN_HOST ":0", &listener), EADDRNOTAVAIL, "verbsctl");
}

/* Whether the first listener is on every address, and whether the second is. */
TEST_LOOP(a_port_that_is_taken, 0, 4, .omit_if = on_nic())
{
	const char *host = ipv4_address();
	struct vb_session *session = PEER()->session;
	char address[VB_ADDRESS_SIZE];
	struct vb_listener *listener;

	snprintf(address, sizeof(address), "%s:0", _i & 1 ? "" : host);
	expect_ok(vb_listen(session, address, &listener));
	snprintf(address, sizeof(address), "%s:%u", _i & 2 ? "" : host, vb_listener_port(listener));
	expect_refusal(vb_listen(session, address, &listener), EADDRINUSE, "another port");
}
