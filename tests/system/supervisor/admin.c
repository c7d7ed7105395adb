/* SPDX-License-Identifier: MIT */
/* The admin socket, through <verbsd/admin.h> and by hand. */
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "proto/admin.pb-c.h"
#include "tests/harness/puppets.h"

#define MAX_ADMINS 64
#define NOBODY 65534

DEFINE_CLEANUP(struct vb_admin *, vb_admin_disconnect)

DAEMON_CASE("admin");

TEST(a_session_is_described)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	const uint64_t before = clock_read(CLOCK_REALTIME) / NSEC_PER_USEC;
	struct vb_session_info **list;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant(""));
	admin = connect_admin();
	ck_assert_int_eq(vb_admin_list_sessions(admin, &list), 0);
	ck_assert_ptr_null(list[0]);
	vb_admin_free_sessions(list);

	prctl(PR_SET_NAME, "fifteen\n\xff bytes");
	puppet = puppet_connect();
	puppet_hello(&puppet, 1);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__ODP, 5 * GIB), 0);

	ck_assert_int_eq(vb_admin_list_sessions(admin, &list), 1);
	ck_assert_uint_eq(list[0]->size, sizeof(*list[0]));
	ck_assert_str_eq(list[0]->tenant, "blue");
	ck_assert_uint_eq(list[0]->uid, geteuid());
	ck_assert_int_eq(list[0]->pid, getpid());
	ck_assert_str_eq(list[0]->process, "fifteen\n\xff bytes");
	ck_assert_uint_ge(list[0]->started_usec, before);
	ck_assert_uint_le(list[0]->started_usec, clock_read(CLOCK_REALTIME) / NSEC_PER_USEC);
	ck_assert_uint_eq(vb_amount(list[0]->used, VB_QUOTA_ODP), 5 * GIB);
	ck_assert_uint_eq(vb_amount(list[0]->used, VB_QUOTA_MEMBERSHIPS + 1), 0);
	vb_admin_free_sessions(list);
	puppet_leave(&puppet);
}

TEST(sessions_span_pages)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	struct vb_session_info **list;
	struct puppet puppets[260];

	need_descriptors(8 * ARRAY_SIZE(puppets));
	start_daemon_with_puppets(blue_tenant("max_sessions = 260"));
	for (size_t i = 0; i < ARRAY_SIZE(puppets); i++)
		puppets[i] = puppet_connect();
	puppet_leave(&puppets[0]);

	admin = connect_admin();
	ck_assert_int_eq(vb_admin_list_sessions(admin, &list), ARRAY_SIZE(puppets) - 1);
	for (size_t i = 1; i < ARRAY_SIZE(puppets); i++) {
		ck_assert_uint_eq(list[i - 1]->id, i + 1);
		puppet_leave(&puppets[i]);
	}
	vb_admin_free_sessions(list);
}

TEST(tenants_span_pages)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	_cleanup_(freep) char *config = NULL;
	struct vb_tenant_info **list;
	size_t size;
	FILE *stream = open_memstream(&config, &size);

	for (int i = 0; i < 2048; i++)
		fprintf(stream, "[tenant %063d]\nmax_qps = %d\n", i, i);
	fclose(stream);
	start_daemon_with_puppets(config);

	admin = connect_admin();
	ck_assert_int_eq(vb_admin_list_tenants(admin, &list), 2048);
	for (int i = 0; i < 2048; i++) {
		ck_assert_int_eq(strtol(list[i]->name, NULL, 10), i);
		ck_assert_uint_eq(vb_amount(list[i]->limits, VB_QUOTA_QPS), i);
	}
	ck_assert_ptr_null(list[2048]);
	vb_admin_free_tenants(list);
}

TEST(connections_have_a_limit)
{
	struct vb_admin *admins[MAX_ADMINS + 1];

	start_daemon_with_puppets(NULL);
	for (int i = 0; i < MAX_ADMINS; i++)
		admins[i] = connect_admin();
	ck_assert_int_eq(vb_admin_connect(NULL, &admins[MAX_ADMINS]), -EBUSY);
	assert_contains(vb_last_error(), "at most 64");
	for (int i = 0; i < MAX_ADMINS; i++)
		vb_admin_disconnect(admins[i]);
}

TEST_LOOP(other_users_are_kept_out, 0, 2)
{
	struct vb_admin *admin;
	int r;

	if (geteuid() != 0)
		tap_skip("becoming another user needs root");
	start_daemon_with_puppets(NULL);
	if (_i)
		ck_assert_int_eq(chmod(verbsd->admin_socket, 0666), 0);

	ck_assert_int_eq(seteuid(NOBODY), 0);
	r = vb_admin_connect(NULL, &admin);
	ck_assert_int_eq(seteuid(0), 0);
	ck_assert_int_eq(r, -EACCES);
	assert_contains(vb_last_error(), _i ? "not uid 65534; use sudo" : "user; use sudo");
}

TEST(a_daemon_that_has_gone_is_explained)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	struct vb_tenant_info **list;

	start_daemon_with_puppets(NULL);
	admin = connect_admin();
	stop_daemon();
	ck_assert_int_eq(vb_admin_list_tenants(admin, &list), -ECONNRESET);
	assert_contains(vb_last_error(), "verbsd is stopping");
	ck_assert_int_eq(vb_admin_list_tenants(admin, &list), -ECONNRESET);
	ck_assert_int_eq(vb_admin_connect(NULL, &admin), -ENOENT);
	assert_contains(vb_last_error(), "start verbsd");
}

#define HELLO "\x0a\x02\x08\x01"
#define LIST_SESSIONS "\x12\x02\x08\x7f"
#define UNKNOWN "\xf8\x01\x01"

static int say(int connection, const char *packet)
{
	return send(connection, packet, strlen(packet), MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Returns the refusal's errno, or 0. */
static uint32_t ask(int connection, const char *packet)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const Vb__Admin__Reply *reply;

	ck_assert_int_eq(say(connection, packet), 0);
	ck_assert_int_eq(frame_receive(connection, &vb__admin__reply__descriptor, &frame, 0), 0);
	reply = frame.message;
	return reply->refusal ? reply->refusal->error : 0;
}

static const struct {
	bool after_hello;
	const char *packet, *told;
} violations[] = {
	{ false, LIST_SESSIONS, "must be a Hello" },
	{ false, "\xff\xff", "did not parse" },
	{ true, HELLO, "twice" },
};

TEST_EACH(a_violation_ends_the_connection, violations)
{
	int connection;

	start_daemon_with_puppets(NULL);
	connection = dial(verbsd->admin_socket);
	if (violations[_i].after_hello)
		ck_assert_uint_eq(ask(connection, HELLO), 0);
	ck_assert_int_eq(say(connection, violations[_i].packet), 0);
	expect_farewell(connection, EPROTO, violations[_i].told);
}

TEST(only_the_hello_has_a_deadline)
{
	_cleanup_(closep) int greeted = -1;

	start_daemon_with_puppets(NULL);
	greeted = dial(verbsd->admin_socket);
	ck_assert_uint_eq(ask(greeted, HELLO), 0);
	ck_assert_uint_eq(ask(greeted, UNKNOWN), EOPNOTSUPP);
	expect_farewell(dial(verbsd->admin_socket), EPROTO, "no Hello");
	ck_assert_uint_eq(ask(greeted, LIST_SESSIONS), 0);
}

TEST(a_client_that_never_reads_blocks_nobody)
{
	_cleanup_(closep) int connection = -1;

	start_daemon_with_puppets(NULL);
	connection = dial(verbsd->admin_socket);
	ck_assert_uint_eq(ask(connection, HELLO), 0);
	while (say(connection, LIST_SESSIONS) == 0)
		;
	expect_empty_ledger();
}
