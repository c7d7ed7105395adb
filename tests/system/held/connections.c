/* SPDX-License-Identifier: MIT */
/* Listeners and connections that outlive their program. */
#include "tests/harness/dialling.h"
#include "tests/system/held/owner.h"

static struct vb_connection *find_connection(const struct peer *owner)
{
	struct vb_connection *connection;

	expect_ok(vb_find_connection(owner->session, "peer", &connection));
	return connection;
}

static struct vb_listener *find_listener(const struct peer *owner)
{
	struct vb_listener *listener;

	expect_ok(vb_find_listener(owner->session, "door", &listener));
	return listener;
}

static struct server provide_listening(struct peer *owner)
{
	struct server where;

	provide(64 * KIB);
	*owner = attach();
	where = serve(owner->session);
	expect_ok(vb_name_listener(where.listener, "door"));
	return where;
}

/* The owner accepts, and names its end. Returns the other. */
static struct vb_connection *provide_dialled(struct peer *owner, struct peer *client)
{
	const struct server where = provide_listening(owner);
	const struct dialled ends = dial_pair(client, owner, &where);

	expect_ok(vb_name_connection(ends.server, "peer"));
	return ends.client;
}

HELD_CASE("connections");

TEST(a_request_waits_for_the_next_program)
{
	struct peer owner, *client = PEER();
	struct server where = provide_listening(&owner);
	char address[VB_ADDRESS_SIZE];
	struct dialled ends;

	detach(&owner);
	ends.client = start_dial(client, where.address,
				 NO_WAIT(.private_data = "late", .private_data_length = 4));
	/* A program that does not take it leaves it there. */
	owner = attach();
	wait_readable(vb_listener_fd(find_listener(&owner)));
	reattach(&owner);

	ck_assert(is_readable(vb_listener_fd(find_listener(&owner))));
	expect_ok(vb_listener_address(find_listener(&owner), address, sizeof(address)));
	ck_assert_str_eq(address, where.address);
	ends.server = wait_request(find_listener(&owner));
	ck_assert_mem_eq(vb_connection_private_data(ends.server, NULL), "late", 4);
	complete_dial(ends, client, &owner);
	check_traffic((struct pair){ client, &owner });
	detach(&owner);
}

/* The owner accepts, or it dials. */
TEST_LOOP(a_connection_goes_on, 0, 2)
{
	struct peer owner, *other = PEER();
	struct vb_connection *theirs, *ours;

	if (_i == 0) {
		theirs = provide_dialled(&owner, other);
	} else {
		const struct server where = serve(other->session);
		struct dialled ends;

		provide(64 * KIB);
		owner = attach();
		ends = dial_pair(&owner, other, &where);
		expect_ok(vb_name_connection(ends.client, "peer"));
		theirs = ends.server;
	}
	reattach(&owner);

	ours = find_connection(&owner);
	expect_ok(vb_check_connection(ours));
	ck_assert_ptr_eq(vb_qp_of_connection(ours), owner.qp);
	ck_assert_str_eq(vb_connection_peer_address(ours), vb_connection_local_address(theirs));
	ck_assert_str_eq(vb_connection_device(ours), vb_connection_device(theirs));
	check_traffic((struct pair){ other, &owner });
	expect_ok(vb_check_connection(theirs));

	expect_ok(vb_close_connection(ours));
	expect_refusal(wait_change(theirs, 0), ENOTCONN, "has disconnected");
	reattach(&owner);
	expect_refusal(vb_find_connection(owner.session, "peer", &ours), ENOENT, "peer");
	detach(&owner);
}

TEST(a_disconnect_meanwhile_is_told_to_each_later_program)
{
	struct peer owner, *client = PEER();
	struct vb_connection *theirs = provide_dialled(&owner, client);

	post_recv(&owner, 1, 0, 100);
	post_recv(&owner, 2, 0, 100);
	detach(&owner);
	post_send(client, 3, 0, 100);
	expect_success(client->send_cq, 3);
	expect_ok(vb_close_connection(theirs));

	owner = attach();
	expect_refusal(wait_change(find_connection(&owner), 0), ENOTCONN, "has disconnected");
	expect_success(owner.recv_cq, 1);
	expect_flush(owner.recv_cq, 2);

	reattach(&owner);
	ck_assert(is_readable(vb_connection_fd(find_connection(&owner))));
	expect_refusal(vb_check_connection(find_connection(&owner)), ENOTCONN, "has disconnected");
	detach(&owner);
}

TEST(what_has_no_name_ends_with_its_program)
{
	struct peer owner, *client = PEER(), *second = PEER(.beside = client);
	const struct server where = provide_listening(&owner);
	struct vb_connection *connected = dial_pair(client, &owner, &where).client;
	struct vb_connection *asking = start_dial(second, where.address, NULL);

	expect_refusal(vb_name_connection(wait_request(where.listener), "early"), EINVAL,
		       "not connected");
	expect_ok(vb_name_listener(where.listener, NULL));
	reattach(&owner);
	expect_refusal(wait_change(connected, 0), ENOTCONN, "has disconnected");
	expect_refusal(wait_change(asking, -EINPROGRESS), ECONNABORTED, "rejected");
	expect_refusal(wait_change(start_dial(second, where.address, NULL), -EINPROGRESS),
		       ECONNREFUSED, "nobody listens");
	detach(&owner);
}

TEST(a_connection_is_kept_only_with_its_qp)
{
	struct peer owner, *client = PEER(), *own;
	const struct server where = provide_listening(&owner);
	struct vb_connection *found;
	struct dialled ends;

	own = PEER(.beside = &owner);
	ends = dial_pair(client, own, &where);
	expect_refusal(vb_name_connection(ends.server, "peer"), EINVAL, "name its QP");
	expect_ok(vb_name_qp(own->qp, "own"));
	expect_ok(vb_name_connection(ends.server, "peer"));
	expect_ok(vb_name_qp(own->qp, NULL));

	reattach(&owner);
	expect_refusal(wait_change(ends.client, 0), ENOTCONN, "has disconnected");
	expect_refusal(vb_find_connection(owner.session, "peer", &found), ENOENT, "peer");
	detach(&owner);
}

TEST(a_qp_that_is_connected_again_is_no_longer_the_old_connections)
{
	struct peer owner, *first = PEER(), *second = PEER();
	struct vb_connection *theirs = provide_dialled(&owner, first), *found;
	struct server where = { find_listener(&owner) };

	expect_ok(vb_close_connection(theirs));
	expect_refusal(wait_change(find_connection(&owner), 0), ENOTCONN, "has disconnected");
	peer_move(&owner, IBV_QPS_RESET);
	expect_ok(vb_listener_address(where.listener, where.address, sizeof(where.address)));
	expect_ok(vb_name_connection(dial_pair(second, &owner, &where).server, "second"));

	reattach(&owner);
	expect_refusal(vb_find_connection(owner.session, "peer", &found), ENOENT, "peer");
	expect_ok(vb_find_connection(owner.session, "second", &found));
	ck_assert_ptr_eq(vb_qp_of_connection(found), owner.qp);
	check_send(&owner, 10);
	detach(&owner);
}

TEST(a_listener_that_has_lost_its_port_says_so_to_each_later_program)
{
	struct vb_connection *request;
	struct peer owner = {};

	expect_ok(try_provide("'objects': []"));
	expect_ok(vb_attach(JOB_SOCKET, &owner.session));
	expect_ok(vb_name_listener(serve(owner.session).listener, "door"));
	detach(&owner);
	expect_ok(try_provide("'objects': [], 'ports': 'none'"));

	for (int i = 0; i < 2; i++) {
		expect_ok(vb_attach(JOB_SOCKET, &owner.session));
		expect_refusal(vb_get_request(find_listener(&owner), -1, &request), ENODEV,
			       i == 0 ? "ports" : "listen again");
		detach(&owner);
	}
}

TEST(all_kinds_share_the_names)
{
	struct peer owner;
	struct vb_connection *connection;
	struct vb_listener *listener;
	struct vb_qp *qp;

	provide_dialled(&owner, PEER());
	expect_refusal(vb_name_listener(find_listener(&owner), "qp"), EEXIST, "qp");
	expect_refusal(vb_find_listener(owner.session, "peer", &listener), EINVAL, "connection");
	expect_refusal(vb_find_listener(owner.session, "qp", &listener), EINVAL, "QP");
	expect_refusal(vb_find_connection(owner.session, "door", &connection), EINVAL, "listener");
	expect_refusal(vb_find_qp(owner.session, "door", &qp), EINVAL, "listener");
	expect_refusal(vb_name_listener(serve(PEER()->session).listener, "door"), EOPNOTSUPP,
		       "vb_attach");
	detach(&owner);
}
