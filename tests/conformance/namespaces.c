/* SPDX-License-Identifier: MIT */
/* A job in a network namespace of its own. */
#include "tests/conformance/suite.h"
#include "tests/harness/dialling.h"
#include "tests/harness/namespace.h"

DAEMON_CASE("namespaces",
	    .skip = UNLESS_CONNECTION_MANAGER
			    ?: UNLESS(!on_nic(), "it does not know the address of a NIC"),
	    .set_up = enter_namespace, .tear_down = expect_release);

TEST(a_job_publishes_an_address_of_the_host_and_connects_out)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	_cleanup_(freep) char *expected =
		format_string("%s:%u", ipv4_address(), vb_listener_port(where.listener));

	ck_assert_str_eq(where.address, expected);
	dial_pair(client, server, &where);
	check_traffic((struct pair){ client, server });
}

TEST(its_own_address_as_the_source_stands_for_the_hosts)
{
	struct peer *client = PEER(), *server = PEER();
	const struct server where = serve(server->session);
	struct dialled ends;

	expect_ok(vb_resolve(client->session, where.address,
			     &VB_RESOLVE_ATTR(.source = OWN_HOST ":0"), &ends.client));
	ck_assert_int_eq(vb_dial(ends.client, client->qp, NO_WAIT()), -EINPROGRESS);
	ends.server = wait_request(where.listener);
	complete_dial(ends, client, server);
	check_send(client, 10);

	ck_assert_ptr_null(strstr(vb_connection_local_address(ends.client), OWN_HOST));
	ck_assert_str_eq(vb_connection_peer_address(ends.server),
			 vb_connection_local_address(ends.client));
}

TEST(a_source_that_it_does_not_have_is_refused)
{
	struct vb_session *session = PEER()->session;
	struct vb_connection *connection;

	expect_refusal(vb_resolve(session, serve(session).address,
				  &VB_RESOLVE_ATTR(.source = "10.88.0.6:0"), &connection),
		       EADDRNOTAVAIL, "verbsctl");
}

TEST(to_listen_on_its_own_address_or_dial_it_is_refused_with_the_cure)
{
	struct vb_session *session = PEER()->session;
	struct vb_connection *connection;
	struct vb_listener *listener;

	expect_refusal(vb_listen(session, OWN_HOST ":0", &listener), EADDRNOTAVAIL,
		       "network namespace");
	assert_contains(vb_last_error(), "verbsctl addresses");
	expect_refusal(vb_resolve(session, OWN_HOST ":7471", NULL, &connection), EADDRNOTAVAIL,
		       "network namespace");
}

/* As pasta copies it. The soft device has only the loopback address, which is never the job's. */
TEST(an_address_that_the_host_has_too_is_the_hosts, .omit_if = !on_rxe())
{
	struct peer *client = PEER(), *server = PEER();
	_cleanup_(freep) char *address = format_string("%s:0", ipv4_address());
	struct server where;

	give_namespace(ipv4_address());
	expect_ok(vb_listen(server->session, address, &where.listener));
	expect_ok(vb_listener_address(where.listener, where.address, sizeof(where.address)));
	dial_pair(client, server, &where);
}
