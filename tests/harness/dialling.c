/* SPDX-License-Identifier: MIT */
#include "tests/harness/dialling.h"

struct server serve(struct vb_session *session)
{
	struct server server;

	expect_ok(vb_listen(session, ":0", &server.listener));
	expect_ok(vb_listener_address(server.listener, server.address, sizeof(server.address)));
	return server;
}

struct vb_connection *start_dial(struct peer *client, const char *address,
				 const struct vb_connection_attr *attr)
{
	struct vb_connection *connection;

	expect_ok(vb_resolve(client->session, address, NULL, &connection));
	expect_refusal(vb_dial(connection, client->qp, attr ?: NO_WAIT()), EINPROGRESS,
		       "not made yet");
	return connection;
}

struct vb_connection *wait_request(struct vb_listener *listener)
{
	struct vb_connection *connection;

	wait_readable(vb_listener_fd(listener));
	expect_ok(vb_get_request(listener, 0, &connection));
	return connection;
}

int wait_change(struct vb_connection *connection, int from)
{
	int r;

	while ((r = vb_check_connection(connection)) == from)
		wait_readable(vb_connection_fd(connection));
	return r;
}

void complete_dial(struct dialled ends, struct peer *client, struct peer *server)
{
	expect_refusal(vb_accept(ends.server, server->qp, NO_WAIT()), EINPROGRESS, "not made yet");
	expect_ok(wait_change(ends.client, -EINPROGRESS));
	expect_ok(wait_change(ends.server, -EINPROGRESS));
	client->remote = server;
	server->remote = client;
}

struct dialled dial_pair(struct peer *client, struct peer *server, const struct server *where)
{
	struct dialled ends = { .client = start_dial(client, where->address, NULL) };

	ends.server = wait_request(where->listener);
	complete_dial(ends, client, server);
	return ends;
}
