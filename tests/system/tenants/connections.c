/* SPDX-License-Identifier: MIT */
/* What binds connections by address, and what ends them, with a client that checks nothing. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/ration.h"
#include "tests/system/tenants/blue.h"

#define PORT 7000
#define OTHER_PEERS "peers = 203.0.113.0/24"

static struct raw_cm *blue, *red;

/* Blue listens, and red is a provision with no limits of the test's. */
static void start(const char *lines, enum cm_port_space space)
{
	site_start(lines);
	blue = site_dialer();
	red = site_job_dialer("red", "");
	ck_assert_int_eq(raw_cm_serve(blue, space, PORT), PORT);
}

static uint64_t blue_use(enum vb_quota quota)
{
	return vb_amount(find_tenant("blue")->used, quota);
}

static void await_use(enum vb_quota quota, uint64_t amount)
{
	for (struct patience patience = {}; blue_use(quota) != amount;)
		patience_wait(&patience, "the charge for a request");
}

static void expect_rejection(void)
{
	const uint32_t id = raw_cm_call(red, PORT);

	ck_assert_uint_eq(raw_cm_expect(red, RAW_CM_EVENT(REJECTED))->id, id);
}

static int post_event(uint32_t id)
{
	return raw_cm_try(blue, RAW_MESSAGE(PostCmEvent, post_cm_event, .id = id,
					    .type = RAW_CM_EVENT(USER)));
}

static int set_type_of_service(struct raw_cm *cm, uint32_t id, uint32_t type)
{
	return raw_cm_try(cm, RAW_MESSAGE(SetCmOption, set_cm_option, .id = id,
					  .option_case = VB__SET_CM_OPTION__OPTION_TYPE_OF_SERVICE,
					  .type_of_service = type));
}

SITE_CASE("connections", .set_up = site_omit_other_device);

TEST_LOOP(peers_bind_requests_that_come_in, 0, 2)
{
	_cleanup_(freep) char *allowed = format_string("peers = %s", raw_cm_host());
	const enum cm_port_space space = _i ? CM_SPACE_UDP : CM_SPACE_TCP;

	start(OTHER_PEERS, space);
	ck_assert_int_eq(
		raw_cm_connect(red, raw_cm_route(red, space, PORT), _i ? 0 : raw_cm_make_qp(red)),
		0);
	raw_cm_expect(red, _i ? RAW_CM_EVENT(UNREACHABLE) : RAW_CM_EVENT(REJECTED));
	ck_assert_ptr_null(raw_cm_take(blue));
	ck_assert_uint_eq(find_tenant("blue")->rejected_requests, 1);
	site_await_refusal("peers");

	site_reload(allowed);
	ck_assert_int_eq(
		raw_cm_connect(red, raw_cm_route(red, space, PORT), _i ? 0 : raw_cm_make_qp(red)),
		0);
	raw_cm_expect(blue, RAW_CM_EVENT(CONNECT_REQUEST));
}

/* The kernel's path has a part of a MAC address where InfiniBand has the LID. */
TEST_LOOP(no_lid_binds_a_connection_on_roce, 0, 2)
{
	_cleanup_(freep) char *lines =
		format_string("peers = %s\n%s", raw_cm_host(), _i ? "lids = 7" : "");

	start(lines, CM_SPACE_TCP);
	raw_cm_call(blue, PORT);
	raw_cm_expect(blue, RAW_CM_EVENT(CONNECT_REQUEST));
}

static void kill_client(struct raw_cm *cm, _unused_ uint64_t session, _unused_ pid_t worker)
{
	const pid_t child = fork();

	ck_assert_int_ge(child, 0);
	if (child == 0)
		for (;;)
			pause();
	raw_cm_drop(cm);
	ck_assert_int_eq(kill(child, SIGKILL), 0);
	ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

static void kill_worker(_unused_ struct raw_cm *cm, _unused_ uint64_t session, pid_t worker)
{
	verbsd->workers_may_die = true;
	ck_assert_int_eq(kill(worker, SIGKILL), 0);
}

static void revoke_session(_unused_ struct raw_cm *cm, uint64_t session, _unused_ pid_t worker)
{
	expect_ok(vb_admin_revoke_session(the_admin(), session));
}

static void (*const endings[])(struct raw_cm *cm, uint64_t session, pid_t worker) = {
	kill_client,
	kill_worker,
	revoke_session,
};

TEST_EACH(the_end_of_a_session_tells_its_peers_and_frees_its_port, endings)
{
	struct raw_cm *waiting;
	uint64_t session;
	pid_t worker;

	site_start("");
	blue = site_dialer();
	session = newest_session();
	worker = newest_worker();
	red = site_job_dialer("red", "");
	waiting = site_job_dialer("red", "");
	ck_assert_int_eq(raw_cm_serve(blue, CM_SPACE_TCP, PORT), PORT);
	raw_cm_join(red, blue, PORT);
	raw_cm_call(waiting, PORT);
	await_use(VB_QUOTA_CM_REQUESTS, 1);

	endings[_i](blue, session, worker);
	raw_cm_expect(red, RAW_CM_EVENT(DISCONNECTED));
	raw_cm_expect(waiting, RAW_CM_EVENT(REJECTED));
	await_use(VB_QUOTA_SESSIONS, 0);
	ck_assert_uint_eq(find_tenant("blue")->listeners, 0);
	ck_assert_uint_eq(find_tenant("blue")->connections, 0);
	ck_assert_int_eq(raw_cm_serve(red, CM_SPACE_TCP, PORT), PORT);
}

SITE_CASE("limits on connections", .set_up = site_omit_other_device_or_skip);

TEST(peers_bind_destinations)
{
	const Vb__CmEvent *event;
	uint32_t id;

	start(OTHER_PEERS, CM_SPACE_TCP);
	id = raw_cm_create(blue, CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_resolve(blue, id, raw_cm_address(raw_cm_host(), PORT)), 0);
	event = raw_cm_expect(blue, RAW_CM_EVENT(ADDR_ERROR));
	ck_assert_int_eq(event->status, -EPERM);
	assert_contains(event->reason, "may not reach");
	site_await_refusal("peers");

	/* A client that goes on regardless gets nowhere. */
	ck_assert_int_eq(raw_cm_try(blue, RAW_MESSAGE(ResolveCmRoute, resolve_cm_route, .id = id)),
			 -EINVAL);
	ck_assert_int_eq(raw_cm_connect(blue, id, 0), -EINVAL);
}

/* The soft device, which sends nothing, would say that it has no route to such a host. */
TEST(a_forbidden_destination_is_not_resolved)
{
	const char *host = on_kernel_device() ? raw_cm_host() : "198.51.100.7";
	uint32_t id;

	start(OTHER_PEERS, CM_SPACE_TCP);
	id = raw_cm_create(blue, CM_SPACE_TCP);
	for (int i = 0; i < 2; i++) {
		ck_assert_int_eq(raw_cm_resolve(blue, id, raw_cm_address(host, PORT)), 0);
		ck_assert_int_eq(raw_cm_expect(blue, RAW_CM_EVENT(ADDR_ERROR))->status, -EPERM);
	}
	site_await_refusal("peers");
}

TEST(peers_bind_a_path_that_the_client_brings)
{
	_cleanup_(freep) char *allowed = format_string("peers = %s", raw_cm_host());
	struct ibv_path_record path = { .dgid = gid_from_text("203.0.113.7"),
					.sgid = gid_from_text(raw_cm_host()),
					.pkey = 0xffff };
	uint32_t id;

	start(allowed, CM_SPACE_TCP);
	id = raw_cm_create(blue, CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_resolve(blue, id, raw_cm_address(raw_cm_host(), PORT)), 0);
	raw_cm_expect(blue, RAW_CM_EVENT(ADDR_RESOLVED));
	expect_cm_refusal(
		blue,
		raw_cm_try(blue, RAW_MESSAGE(SetCmOption, set_cm_option, .id = id,
					     .option_case = VB__SET_CM_OPTION__OPTION_PATH,
					     .path = { sizeof(path), (uint8_t *)&path })),
		EPERM, "may not reach 203.0.113.7");
}

TEST(a_reload_ends_the_connections_of_a_peer_that_it_takes)
{
	struct raw_cm *waiting;

	start("", CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_serve(red, CM_SPACE_TCP, PORT + 1), PORT + 1);
	raw_cm_join(red, blue, PORT);
	raw_cm_join(blue, red, PORT + 1);
	waiting = site_job_dialer("red", "");
	raw_cm_call(waiting, PORT);
	await_use(VB_QUOTA_CM_REQUESTS, 1);

	site_reload(OTHER_PEERS);
	raw_cm_expect(waiting, RAW_CM_EVENT(REJECTED));
	for (int i = 0; i < 2; i++) {
		assert_contains(raw_cm_expect(blue, RAW_CM_EVENT(DISCONNECTED))->reason, "peers");
		raw_cm_expect(red, RAW_CM_EVENT(DISCONNECTED));
	}
}

TEST(a_reload_ends_a_disconnect_that_the_peer_has_not_answered)
{
	uint32_t id;

	start("", CM_SPACE_TCP);
	id = raw_cm_join(red, blue, PORT).accepted;
	raw_call(&blue->raw, RAW_MESSAGE(DisconnectCmId, disconnect_cm_id, .id = id), -1);
	raw_cm_expect(red, RAW_CM_EVENT(DISCONNECTED));

	site_reload(OTHER_PEERS);
	ck_assert_uint_eq(raw_cm_expect(blue, RAW_CM_EVENT(DISCONNECTED))->id, id);
}

static const struct {
	const char *line, *key;
} other_paths[] = {
	{ "gid = fe80::/10", "gid" },
	{ "pkeys = 0x8001", "pkeys" },
	{ "service_levels = 3", "service_levels" },
	{ "traffic_classes = 104", "traffic_classes" },
};

TEST_EACH(a_request_on_a_path_that_is_not_listed_is_rejected, other_paths)
{
	start(other_paths[_i].line, CM_SPACE_TCP);
	expect_rejection();
	ck_assert_ptr_null(raw_cm_take(blue));
	site_await_refusal(other_paths[_i].key);
}

TEST(the_type_of_service_is_one_of_the_traffic_classes)
{
	struct ibv_path_record path;
	uint32_t id;

	start("traffic_classes = 8, 12", CM_SPACE_TCP);
	id = raw_cm_create(blue, CM_SPACE_TCP);
	expect_cm_refusal(blue, set_type_of_service(blue, id, 0), EPERM, "8 works");
	ck_assert_int_eq(set_type_of_service(blue, id, 12), 0);

	raw_cm_route(blue, CM_SPACE_TCP, PORT);
	memcpy(&path, blue->raw.reply->cm_event->route->paths[0].data, sizeof(path));
	ck_assert_uint_eq(path.tclass, 8);
}

TEST(a_session_connects_only_its_own_qps)
{
	uint32_t own, foreign, id;

	start("", CM_SPACE_TCP);
	own = raw_cm_make_qp(blue);
	foreign = raw_cm_make_qp(site_dialer());
	id = raw_cm_route(red, CM_SPACE_TCP, PORT);
	expect_cm_refusal(red, raw_cm_connect(red, id, own), EPERM, "has no QP");
	ck_assert_int_eq(raw_cm_connect(red, id, raw_cm_make_qp(red)), 0);

	id = raw_cm_expect(blue, RAW_CM_EVENT(CONNECT_REQUEST))->id;
	expect_cm_refusal(blue, raw_cm_accept(blue, id, foreign), EPERM, "has no QP");
	expect_cm_refusal(blue, raw_cm_accept(blue, id, 1), EPERM, "has no QP");
	ck_assert_int_eq(raw_cm_accept(blue, id, own), 0);
}

TEST(identifiers_have_a_quota)
{
	struct raw_cm *colleague;
	uint32_t id;

	start("max_cm_ids = 2", CM_SPACE_TCP);
	colleague = site_dialer();
	id = raw_cm_create(colleague, CM_SPACE_TCP);
	expect_cm_refusal(
		blue,
		raw_cm_try(blue, RAW_MESSAGE(CreateCmId, create_cm_id, .channel = blue->channel,
					     .port_space = CM_SPACE_TCP)),
		EDQUOT, "max_cm_ids = 2");
	expect_rejection();

	raw_cm_destroy(colleague, id);
	raw_cm_join(red, blue, PORT);
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_IDS), 2);
}

static enum raw_outcome try_channel(struct raw_cm *cm)
{
	const Vb__Request request = raw_request(RAW_MESSAGE(CreateCmChannel, create_cm_channel));
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
	raw_send(&cm->raw, &request, ends, 2);
	close(ends[0]);
	close(ends[1]);
	return raw_receive(&cm->raw);
}

TEST(an_advance_to_a_listener_takes_no_channel_from_a_colleague)
{
	struct raw_cm *colleague;

	start("max_channels = 20", CM_SPACE_TCP);
	colleague = site_dialer();
	ck_assert_int_eq(try_channel(blue), RAW_DONE);
	for (int in_use = 3; in_use < 20; in_use++)
		ck_assert_int_eq(try_channel(colleague), RAW_DONE);
	ck_assert_int_eq(try_channel(blue), RAW_REFUSED);
	ck_assert_int_eq(blue->raw.error, EDQUOT);
	ck_assert_uint_eq(blue_use(VB_QUOTA_CHANNELS), 20);
}

TEST(a_waiting_request_keeps_room_for_its_identifier)
{
	start("max_cm_ids = 2", CM_SPACE_TCP);
	raw_cm_call(red, PORT);
	wait_readable(blue->pipe);
	expect_cm_refusal(
		blue,
		raw_cm_try(blue, RAW_MESSAGE(CreateCmId, create_cm_id, .channel = blue->channel,
					     .port_space = CM_SPACE_TCP)),
		EDQUOT, "max_cm_ids = 2");
	expect_rejection();

	ck_assert_ptr_nonnull(raw_cm_take(blue));
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_IDS), 2);
}

TEST(waiting_requests_have_a_quota)
{
	uint32_t id;

	start("max_cm_requests = 2", CM_SPACE_TCP);
	raw_cm_call(red, PORT);
	raw_cm_call(red, PORT);
	await_use(VB_QUOTA_CM_REQUESTS, 2);
	expect_rejection();
	site_await_refusal("max_cm_requests");

	/* It waits until it is answered. */
	id = raw_cm_expect(blue, RAW_CM_EVENT(CONNECT_REQUEST))->id;
	expect_rejection();
	raw_cm_destroy(blue, id);
	raw_cm_expect(red, RAW_CM_EVENT(REJECTED));
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_REQUESTS), 1);
	raw_cm_call(red, PORT);
	await_use(VB_QUOTA_CM_REQUESTS, 2);
	ck_assert_uint_eq(find_tenant("blue")->rejected_requests, 2);
}

TEST(unread_events_have_a_quota_that_loses_none)
{
	struct raw_cm_connection connection;
	uint32_t id;

	start("max_cm_events = 2", CM_SPACE_TCP);
	connection = raw_cm_join(red, blue, PORT);
	id = raw_cm_create(blue, CM_SPACE_TCP);
	ck_assert_int_eq(post_event(id), 0);
	ck_assert_int_eq(post_event(id), 0);
	expect_cm_refusal(blue, post_event(id), EDQUOT, "max_cm_events = 2");
	expect_cm_refusal(blue, raw_cm_resolve(blue, id, raw_cm_address(raw_cm_host(), PORT)),
			  EDQUOT, "max_cm_events = 2");
	expect_rejection();

	raw_cm_destroy(red, connection.caller);
	for (struct patience patience = {}; find_tenant("blue")->connections > 0;)
		patience_wait(&patience, "the disconnect");
	raw_cm_expect(blue, RAW_CM_EVENT(USER));
	ck_assert_int_eq(post_event(id), -EDQUOT);
	raw_cm_expect(blue, RAW_CM_EVENT(USER));
	raw_cm_expect(blue, RAW_CM_EVENT(DISCONNECTED));
	raw_cm_destroy(blue, connection.accepted);
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_EVENTS), 0);
	ck_assert_int_eq(post_event(id), 0);
}

static int aim_at_unseen(struct raw_cm *cm)
{
	/* No device here gives a QP this number. */
	const struct raw_qp unseen = { .number = 0xabcdef };
	struct raw_connection connection;

	raw_reset_qp(&cm->raw, &cm->objects.rc);
	return raw_cm_try(cm, raw_connection(&connection, &cm->objects, &cm->objects.rc, &unseen));
}

static uint32_t qp_state_of(struct raw_cm *cm)
{
	return raw_call(&cm->raw, RAW_MESSAGE(QueryQp, query_qp, .qp = cm->objects.rc.handle), -1)
		->qp_attr->qp_state;
}

/* As when another host gives the number of blue's last peer to the QP that it makes for red. */
TEST(a_connection_that_has_ended_keeps_no_stranger_from_its_peers_number)
{
	uint32_t caller, accepted;

	start("", CM_SPACE_TCP);
	raw_cm_make_qp(blue);
	caller = raw_cm_call(red, PORT);
	accepted = raw_cm_expect(blue, RAW_CM_EVENT(CONNECT_REQUEST))->id;
	ck_assert_int_eq(aim_at_unseen(blue), 0);
	ck_assert_int_eq(raw_cm_accept(blue, accepted, blue->objects.rc.number), 0);
	raw_cm_expect(red, RAW_CM_EVENT(CONNECT_RESPONSE));
	raw_call(&red->raw, RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = caller), -1);
	raw_cm_expect(blue, RAW_CM_EVENT(ESTABLISHED));
	ck_assert_int_eq(aim_at_unseen(red), -EPERM);

	raw_cm_destroy(red, caller);
	raw_cm_expect(blue, RAW_CM_EVENT(DISCONNECTED));
	/* Its worker has then had a later answer from the supervisor. */
	raw_call(&blue->raw, RAW_MESSAGE(AllocPd, alloc_pd, .context = blue->objects.context), -1);
	ck_assert_uint_eq(qp_state_of(blue), IBV_QPS_RTS);
	ck_assert_int_eq(aim_at_unseen(red), 0);
	ck_assert_uint_eq(qp_state_of(blue), IBV_QPS_ERR);
	ck_assert_int_eq(aim_at_unseen(blue), -EPERM);
}

/* The identifier ends by its client's doing, or by a reload that takes its port. */
TEST_LOOP(the_end_of_an_identifier_spares_a_qp_that_was_reset_and_used_again, 0, 2)
{
	uint32_t accepted;

	start("", CM_SPACE_TCP);
	accepted = raw_cm_join(red, blue, PORT).accepted;
	ck_assert_int_eq(aim_at_unseen(blue), 0);

	if (_i)
		site_reload("ports = 8000");
	else
		raw_cm_destroy(blue, accepted);
	raw_cm_expect(red, RAW_CM_EVENT(DISCONNECTED));
	/* Its worker has then had a later answer from the supervisor. */
	raw_cm_make_qp(blue);
	ck_assert_int_eq(aim_at_unseen(red), -EPERM);
	ck_assert_uint_eq(qp_state_of(blue), IBV_QPS_RTS);
}

/* Against `peers`, and against a quota. */
static const struct {
	const char *line;
	uint32_t admitted;
} floods[] = { { OTHER_PEERS, 0 }, { "max_cm_requests = 4", 4 } };

#define FLOOD (3 * RATION_BURST)

static uint32_t send_datagram_request(void)
{
	const uint32_t id = raw_cm_route(red, CM_SPACE_UDP, PORT);

	ck_assert_int_eq(raw_cm_connect(red, id, 0), 0);
	return id;
}

SITE_CASE("floods", .set_up = site_omit_other_device_or_skip);

TEST_EACH(a_flood_of_requests_costs_a_bounded_amount, floods)
{
	const uint32_t admitted = floods[_i].admitted;
	const uint64_t start_time = clock_now();
	struct vb_refusal_info **refusals;
	int count;

	start(floods[_i].line, CM_SPACE_UDP);
	for (uint32_t i = 0; i < admitted; i++)
		send_datagram_request();
	await_use(VB_QUOTA_CM_REQUESTS, admitted);
	for (int i = 0; i < FLOOD; i++) {
		const uint32_t id = send_datagram_request();

		ck_assert_uint_eq(raw_cm_expect(red, RAW_CM_EVENT(UNREACHABLE))->id, id);
		raw_cm_destroy(red, id);
	}

	ck_assert_uint_eq(find_tenant("blue")->rejected_requests, FLOOD);
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_EVENTS), admitted);
	ck_assert_uint_eq(blue_use(VB_QUOTA_CM_IDS), 1 + admitted);
	count = expect_ok(vb_admin_list_refusals(the_admin(), "blue", &refusals));
	vb_admin_free_refusals(refusals);
	ck_assert_int_gt(count, 0);
	ck_assert_int_le(count, RATION_BURST + 3 + 2 * (clock_now() - start_time) / NSEC_PER_SEC);
}
