/* SPDX-License-Identifier: MIT */
/* Reloading the configuration under running sessions. */
#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "proto/admin.pb-c.h"
#include "tests/harness/puppets.h"

DAEMON_CASE("reload");

TEST(a_worker_gets_the_new_policy)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const Vb__Link__Policy *policy;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_bandwidth = 1 Gbit/s\npeers = 192.0.2.7"));
	puppet = greeted_puppet();
	puppet.clocks->spent_until[VB__RATE__BANDWIDTH] = UINT64_MAX;
	puppet.clocks->spent_until[VB__RATE__MESSAGE_RATE] = 7;
	reload_with(blue_tenant("max_bandwidth = 2 Gbit/s\nmax_qps = 3\npeers = 192.0.2.0/24"));

	policy = puppet_hear(&puppet, VB__LINK__TO_WORKER__BODY_POLICY, &frame)->policy;
	ck_assert_uint_eq(policy->rates[VB__RATE__BANDWIDTH], 250000000);
	ck_assert_uint_eq(policy->limits[VB__RESOURCE__QPS], 3);
	ck_assert_uint_eq(policy->reach->peers[0]->bits, 120);
	ck_assert_uint_eq(puppet.clocks->spent_until[VB__RATE__BANDWIDTH], 0);
	ck_assert_uint_eq(puppet.clocks->spent_until[VB__RATE__MESSAGE_RATE], 7);
	ck_assert(!list_sessions(1)[0]->stale);
	puppet_leave(&puppet);
}

static void skip_policy(const struct puppet *puppet)
{
	_cleanup_(frame_clear) struct frame frame = {};

	puppet_hear(puppet, VB__LINK__TO_WORKER__BODY_POLICY, &frame);
}

TEST(a_lower_quota_takes_nothing_away)
{
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_qps = 10"));
	puppet = greeted_puppet();
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 8), 0);
	reload_with(blue_tenant("max_qps = 4\nmax_sessions = 0"));
	skip_policy(&puppet);

	ck_assert_uint_eq(tenant_use(VB_QUOTA_QPS), 8);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 9), EDQUOT);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 3), 0);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 4), 0);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 5), EDQUOT);
	puppet_leave(&puppet);
}

TEST(a_bad_file_changes_nothing)
{
	uint64_t loaded;

	start_daemon_with_puppets(blue_tenant("max_qps = 10"));
	loaded = query_daemon()->loaded_usec;
	write_text_file(verbsd->config, blue_tenant("max_qps = 1\nmax_bandwidth = 10G"));
	ck_assert_int_eq(vb_admin_reload(the_admin()), -EINVAL);
	assert_contains(vb_last_error(), "verbsd.conf:4: max_bandwidth");
	ck_assert_int_eq(unlink(verbsd->config), 0);
	ck_assert_int_eq(vb_admin_reload(the_admin()), -ENOENT);

	ck_assert_uint_eq(vb_amount(list_tenants(1)[0]->limits, VB_QUOTA_QPS), 10);
	ck_assert_uint_eq(query_daemon()->loaded_usec, loaded);
	ck_assert_ptr_nonnull(find_warning("the last reload failed"));
	expect_log("cannot reload, so nothing has changed");

	reload_with(blue_tenant(""));
	ck_assert_ptr_null(find_warning("the last reload failed"));
	ck_assert_uint_gt(query_daemon()->loaded_usec, loaded);
}

TEST(a_removed_tenant_goes_with_its_sessions)
{
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_qps = 2"));
	puppet = greeted_puppet();
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 2), 0);
	reload_with("[tenant green]\n");
	list_sessions(0);
	ck_assert_str_eq(list_tenants(1)[0]->name, "green");
	puppet_expect_farewell(&puppet, "the operator removed tenant blue");

	expect_farewell(dial(verbsd->socket), EACCES, "no tenant");
	ck_assert_ptr_null(list_refusals(NULL, 1)[0]->tenant);
}

TEST(a_user_who_moves_loses_the_old_tenant)
{
	_cleanup_(freep) char *moved = format_string(
		"[tenant green]\nusers = %u\n[tenant blue]\nmax_qps = 2\n", geteuid());
	struct puppet old, new;

	start_daemon_with_puppets(blue_tenant("max_qps = 2"));
	old = greeted_puppet();
	reload_with(moved);
	new = greeted_puppet();

	ck_assert_str_eq(list_sessions(1)[0]->tenant, "green");
	puppet_expect_farewell(&old, "no longer gets tenant blue");
	ck_assert_int_eq(puppet_charge(&new, VB__RESOURCE__QPS, 3), 0);
	puppet_leave(&new);
}

/* The reload is in force only when the worker has answered the Check that follows its Policy. */
TEST_LOOP(a_narrower_reload_waits_for_the_worker, 0, 3)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__Link__Checked checked = VB__LINK__CHECKED__INIT;
	struct puppet puppet;
	pid_t operator;
	int status;

	/* With `peers`, to drop `lids` takes away every LID. */
	start_daemon_with_puppets(blue_tenant(_i == 2 ? "peers = 192.0.2.0/24\nlids = 7" : ""));
	puppet = puppet_connect();
	puppet_hello(&puppet, _i ? LINK_VERSION : 1);
	operator= fork();
	if (operator== 0) {
		struct vb_admin *admin;

		write_text_file(verbsd->config, blue_tenant("peers = 192.0.2.0/24"));
		_exit(vb_admin_connect(verbsd->admin_socket, &admin) < 0 ||
		      vb_admin_reload(admin) < 0);
	}
	skip_policy(&puppet);
	checked.serial =
		puppet_hear(&puppet, VB__LINK__TO_WORKER__BODY_CHECK, &frame)->check->serial;
	list_sessions(1);
	ck_assert_int_eq(waitpid(operator, & status, WNOHANG), 0);

	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_CHECKED;
	message.checked = &checked;
	puppet_send(&puppet, &message);
	ck_assert_int_eq(waitpid(operator, & status, 0), operator);
	ck_assert_int_eq(status, 0);
	list_sessions(_i > 0);
	if (_i)
		puppet_leave(&puppet);
	else
		puppet_expect_farewell(&puppet, "before an upgrade");
}

/* More than a link holds. */
#define RELOADS 400

TEST(a_worker_whose_link_is_full_gets_the_last_policy)
{
	int policies = 0, verdicts = 0;
	struct puppet puppet;
	uint64_t limit = 0;

	start_daemon_with_puppets(blue_tenant(""));
	puppet = greeted_puppet();
	for (int i = 1; i <= RELOADS; i++) {
		_cleanup_(freep) char *keys = format_string("cpus = 0-1023\nmax_qps = %d", i);

		reload_with(blue_tenant(keys));
	}
	ck_assert_int_eq(puppet_ask(&puppet, (struct amounts){ { 1, 1 } }), 0);
	while (tenant_use(VB_QUOTA_CONTEXTS) == 0)
		;

	while (limit != RELOADS || verdicts == 0) {
		_cleanup_(frame_clear) struct frame frame = {};
		const Vb__Link__ToWorker *message;

		ck_assert_int_eq(
			frame_receive(puppet.link, &vb__link__to_worker__descriptor, &frame, 0), 0);
		message = frame.message;
		if (message->body_case == VB__LINK__TO_WORKER__BODY_VERDICT) {
			verdicts++;
		} else {
			limit = message->policy->limits[VB__RESOURCE__QPS];
			policies++;
		}
	}
	ck_assert_int_lt(policies, RELOADS);
	puppet_leave(&puppet);
}

static int try_device(const char *name)
{
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_cq *cq;
	struct vb_qp *qp;
	int r;

	succeed(vb_connect(NULL, &session));
	r = vb_open_device(session, name, &context);
	if (r == 0) {
		succeed(vb_alloc_pd(context, &pd));
		succeed(vb_create_cq(context, NULL, &cq));
		/* Its number comes from the fabric. */
		succeed(vb_create_qp(
			pd, &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq), &qp));
	}
	vb_disconnect(session);
	return r;
}

TEST(soft_devices_come_and_go)
{
	START_DAEMON();
	ck_assert_int_eq(try_device("late0"), -ENODEV);
	reload_with("[device late0]\nsoft = full\n");
	ck_assert_int_eq(try_device("late0"), 0);
	reload_with("");
	ck_assert_int_eq(try_device("late0"), -ENODEV);
}

TEST(a_program_sees_its_new_limits)
{
	struct vb_session *session;
	struct vb_tenant *tenant;

	start_daemon(blue_tenant("max_qps = 5"));
	succeed(vb_connect(NULL, &session));
	reload_with(blue_tenant("max_qps = 6\nmax_message_rate = 77/s"));
	succeed(vb_query_tenant(session, &tenant));
	vb_disconnect(session);

	ck_assert_str_eq(tenant->name, "blue");
	ck_assert_uint_eq(vb_amount(tenant->limits, VB_QUOTA_QPS), 6);
	ck_assert_uint_eq(vb_amount(tenant->used, VB_QUOTA_SESSIONS), 1);
	ck_assert_uint_eq(vb_rate_limit(tenant->rates, VB_RATE_MESSAGES), 77);
	ck_assert_uint_eq(vb_rate_limit(tenant->rates, VB_RATE_REQUESTS + 1), 0);
	vb_free_tenant(tenant);
}

static const Vb__Admin__Reply *exchange(int connection, const Vb__Admin__Request *request,
					struct frame *frame)
{
	frame_clear(frame);
	ck_assert_int_eq(frame_send(connection, request, NULL, 0, 0), 0);
	ck_assert_int_eq(frame_receive(connection, &vb__admin__reply__descriptor, frame, 0), 0);
	return frame->message;
}

TEST(a_listing_of_tenants_does_not_span_a_reload)
{
	_cleanup_(frame_clear) struct frame frame = {};
	_cleanup_(closep) int connection = -1;
	Vb__Admin__Request request = VB__ADMIN__REQUEST__INIT;
	Vb__Admin__Page page = VB__ADMIN__PAGE__INIT;
	Vb__Hello hello = VB__HELLO__INIT;
	char config[2048] = "";

	for (int i = 0; i < 100; i++)
		snprintf(strchr(config, '\0'), 20, "[tenant t%d]\n", i);
	start_daemon_with_puppets(config);
	connection = dial(verbsd->admin_socket);
	hello.version = PROTOCOL_VERSION;
	request.body_case = VB__ADMIN__REQUEST__BODY_HELLO;
	request.hello = &hello;
	exchange(connection, &request, &frame);

	request.body_case = VB__ADMIN__REQUEST__BODY_LIST_TENANTS;
	request.list_tenants = &page;
	page.cursor = exchange(connection, &request, &frame)->tenants->next;
	page.has_cursor = true;
	ck_assert_ptr_null(exchange(connection, &request, &frame)->refusal);
	reload_with(config);
	ck_assert_uint_eq(exchange(connection, &request, &frame)->refusal->error, ESTALE);
}

TEST(a_memlock_limit_below_a_quota_is_a_warning)
{
	START_DAEMON(.config = blue_tenant("max_pinned = 68K"), .memlock = 64 * KIB);
	expect_log("warning: tenant \"blue\" has max_pinned = 68 KiB");
	assert_contains(find_warning("LimitMEMLOCK"), "only 64 KiB");
	ck_assert_uint_eq(query_daemon()->memlock_limit, 64 * KIB);
	ck_assert(!query_daemon()->memlock_exempt);

	reload_with(blue_tenant("max_pinned = 64K"));
	ck_assert_ptr_null(query_daemon()->warnings[0]);
	reload_with(blue_tenant("max_pinned = 1M\n[tenant green]\nmax_pinned = 2M"));
	expect_log("warning: tenant \"green\" has max_pinned = 2 MiB");
}
