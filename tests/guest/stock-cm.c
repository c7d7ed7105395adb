/* SPDX-License-Identifier: MIT */
/*
 * libverbsd connects by address with rdma-core's rdma_server and rdma_client, which use the bare
 * device. Their client sends a message of 16 bytes, and their server answers with one.
 */
#include <stdio.h>

#include "tests/harness/dialling.h"
#include "tests/harness/fixture.h"
#include "tests/harness/program.h"
#include "tests/harness/traffic.h"

#define HOST "192.0.2.1"
#define SERVER_PORT "7490"
#define MESSAGE_SIZE 16

static struct program stock;

static void exchange(struct peer *peer, struct vb_connection *connection)
{
	post_send(peer, 2, MESSAGE_SIZE, MESSAGE_SIZE);
	ck_assert_uint_eq(expect_success(peer->recv_cq, 1).byte_len, MESSAGE_SIZE);
	expect_refusal(wait_change(connection, 0), ENOTCONN, "has disconnected");
	program_finish(&stock, 0);
	assert_contains(stock.out, "end 0");
}

static void set_up(void)
{
	START_DAEMON(.config = blue_tenant("devices = rxe0"));
}

DAEMON_CASE("stock-cm", .set_up = set_up, .tear_down = expect_release);

TEST(libverbsd_dials_a_stock_server)
{
	struct peer *peer = PEER(.device = "rxe0");
	struct patience patience = {};
	struct vb_connection *connection;
	int r;

	START(&stock, "/usr/bin/rdma_server", "-s", HOST, "-p", SERVER_PORT);
	for (bool is_first = true;; is_first = false) {
		expect_ok(vb_resolve(peer->session, HOST ":" SERVER_PORT, NULL, &connection));
		expect_ok(vb_prepare_qp(connection, peer->qp));
		if (is_first)
			post_recv(peer, 1, 0, MESSAGE_SIZE);
		r = vb_dial(connection, peer->qp, NULL);
		if (r != -ECONNREFUSED)
			break;
		expect_ok(vb_close_connection(connection));
		patience_wait(&patience, "rdma_server's listener");
	}
	expect_ok(r);
	exchange(peer, connection);
}

static struct vb_connection *start_stock_client(const struct peer *peer)
{
	struct vb_listener *listener = serve(peer->session).listener;
	char port[sizeof("65535")];

	snprintf(port, sizeof(port), "%u", vb_listener_port(listener));
	START(&stock, "/usr/bin/rdma_client", "-s", HOST, "-p", port);
	return wait_request(listener);
}

TEST(libverbsd_accepts_a_stock_client)
{
	struct peer *peer = PEER(.device = "rxe0");
	struct vb_connection *connection = start_stock_client(peer);

	expect_ok(vb_prepare_qp(connection, peer->qp));
	post_recv(peer, 1, 0, MESSAGE_SIZE);
	expect_ok(vb_accept(connection, peer->qp, NULL));
	exchange(peer, connection);
}

TEST(libverbsd_rejects_a_stock_client)
{
	expect_ok(vb_reject(start_stock_client(PEER(.device = "rxe0")), NULL, 0));
	program_finish(&stock, 255);
	assert_contains(stock.err, "rdma_connect: Connection refused");
}
