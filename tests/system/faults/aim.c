/* SPDX-License-Identifier: MIT */
/* Whom an injected fault reaches, how long it lasts, and which ones are refused. */
#include <signal.h>
#include <stdio.h>

#include "proto/fault.h"
#include "tests/system/faults/harm.h"

#define SECOND_DEVICE "[device soft1]\nsoft = bare\n"

#define REFUSED(error, words, ...) \
	expect_refusal(vb_admin_set_fault(the_admin(), &VB_FAULT(__VA_ARGS__), NULL), error, words)

DEFINE_CLEANUP(struct vb_fault **, vb_admin_free_faults)

static struct vb_fault **list_faults(int expected)
{
	struct vb_fault **faults;

	ck_assert_int_eq(vb_admin_list_faults(the_admin(), &faults), expected);
	return faults;
}

static void expect_faults(int count)
{
	vb_admin_free_faults(list_faults(count));
}

static bool is_down(const struct peer *peer)
{
	return query_port(peer->context).state == IBV_PORT_DOWN;
}

FAULT_CASE("aim", .omit_if = interface);

TEST(a_fault_reaches_only_its_aim)
{
	struct peer *first, *second, *elsewhere;
	uint64_t session;

	rig_start(SECOND_DEVICE);
	first = PEER();
	session = newest_session();
	second = PEER();
	elsewhere = PEER(.device = "soft1");

	INJECT(PORT_DOWN, .device = "soft0", .tenant = "red");
	ck_assert(!is_down(first) && !is_down(second));
	INJECT(PORT_DOWN, .device = "soft0", .session = session);
	ck_assert(is_down(first) && !is_down(second));
	INJECT(PORT_DOWN, .device = "SOFT0", .tenant = "BLUE");
	ck_assert(is_down(second) && !is_down(elsewhere));
	ck_assert_msg(is_down(PEER()), "a later session escaped the fault");

	ck_assert_int_eq(vb_admin_clear_faults(the_admin(), &VB_FAULT(.tenant = TENANT)), 1);
	ck_assert(is_down(first) && !is_down(second));
}

TEST(a_fault_reaches_a_tenants_provisions)
{
	static const char document[] = "{ \"name\": \"job\", \"tenant\": \"" TENANT "\" }";
	_cleanup_(freep) char *socket = NULL;

	rig_start(NULL);
	expect_ok(vb_admin_apply_provision(the_admin(), document, sizeof(document) - 1, NULL));
	socket = format_string("%s/provisions/job/socket", verbsd->runtime_dir);
	setenv("VERBSD_SOCKET", socket, 1);
	INJECT(PORT_DOWN, .tenant = TENANT);
	ck_assert(is_down(PEER()));
}

TEST(a_vanished_device_leaves_the_sessions_others_working)
{
	struct peer *lost, *kept;
	struct peer other;

	rig_start(SECOND_DEVICE);
	lost = PEER();
	other = (struct peer){ .session = lost->session };
	expect_ok(vb_open_device(lost->session, "soft1", &other.context));
	kept = PEER(.beside = &other);
	pair_connect(kept, PEER(.device = "soft1"));

	INJECT(VANISH, .device = "soft0");
	expect_event(lost->context, IBV_EVENT_DEVICE_FATAL);
	expect_no_event(kept->context);
	check_traffic((struct pair){ kept, kept->remote });

	clear_faults();
	expect_ok(vb_open_device(lost->session, "soft0", &other.context));
	check_traffic(PAIR(.beside = &other));
}

TEST(a_held_session_that_loses_its_device_can_be_made_again)
{
	static const char document[] =
		"{ \"name\": \"job\", \"objects\": ["
		"{ \"name\": \"m\", \"type\": \"mr\", \"size\": 4096 },"
		"{ \"name\": \"c\", \"type\": \"cq\" },"
		"{ \"name\": \"q\", \"type\": \"qp\", \"send_cq\": \"c\" } ] }";
	_cleanup_(freep) char *socket = NULL;
	struct vb_endpoint endpoint;
	struct vb_session *session;
	struct vb_cq *cq;
	struct vb_qp *qp;

	rig_start(NULL);
	socket = format_string("%s/provisions/job/socket", verbsd->runtime_dir);
	expect_ok(vb_admin_apply_provision(the_admin(), document, sizeof(document) - 1, NULL));
	for (int round = 0; round < 2; round++) {
		expect_ok(vb_attach(socket, &session));
		expect_ok(vb_find_cq(session, "c", &cq));
		expect_ok(vb_find_qp(session, "q", &qp));
		expect_ok(vb_qp_endpoint(qp, &endpoint));
		expect_ok(vb_connect_qp(qp, &endpoint));
		expect_ok(vb_post_recv(qp, &(struct ibv_recv_wr){ .wr_id = 1 }, NULL));
		INJECT(VANISH);
		expect_flush(cq, 1);
		vb_disconnect(session);

		expect_ok(vb_attach(socket, &session));
		expect_ok(vb_find_qp(session, "q", &qp));
		expect_event(vb_context_of_pd(vb_pd_of_qp(qp)), IBV_EVENT_DEVICE_FATAL);
		expect_refusal(vb_query_qp(qp, &(struct ibv_qp_attr){}, IBV_QP_STATE, NULL), EIO,
			       "attach again");
		vb_disconnect(session);
		clear_faults();
	}
}

TEST(the_list_shows_what_is_left)
{
	_cleanup_(vb_admin_free_faultsp) struct vb_fault **faults = NULL;
	struct peer *peer;
	struct vb_mr *mr;
	uint64_t id;

	rig_start(NULL);
	peer = PEER();
	INJECT(DELAY, .delay_usec = 5, .session = newest_session());
	INJECT(FAIL_REGISTRATIONS, .count = 7);
	id = INJECT(FAIL_REGISTRATIONS, .count = 2);
	ck_assert_int_eq(vb_reg_mr(peer->pd, peer->data, 1, 0, &mr), -ENOMEM);

	faults = list_faults(2);
	ck_assert_uint_eq(faults[0]->delay_usec, 5);
	ck_assert_uint_eq(faults[0]->session, newest_session());
	ck_assert_uint_eq(faults[1]->id, id);
	ck_assert_int_eq(faults[1]->kind, VB_FAULT_FAIL_REGISTRATIONS);
	ck_assert_str_eq(faults[1]->device, "soft0");
	ck_assert_uint_eq(faults[1]->count, 1);

	ck_assert_int_eq(vb_reg_mr(peer->pd, peer->data, 1, 0, &mr), -ENOMEM);
	expect_faults(1);
	peers_close();
	expect_faults(0);
	expect_refusal(vb_admin_clear_faults(the_admin(), &VB_FAULT(.id = id)), ENOENT,
		       "fault list");
}

/* The first session is not told that its fault is spent, and the second's takes the same slot. */
TEST(a_spent_fault_takes_nothing_from_the_next)
{
	struct peer *first, *second;
	struct vb_mr *mr;

	rig_start(NULL);
	first = PEER();
	INJECT(FAIL_REGISTRATIONS, .session = newest_session());
	ck_assert_int_eq(vb_reg_mr(first->pd, first->data, 1, 0, &mr), -ENOMEM);
	second = PEER();
	INJECT(FAIL_REGISTRATIONS, .session = newest_session());
	peer_register(first, 0, 1, 0);
	ck_assert_int_eq(vb_reg_mr(second->pd, second->data, 1, 0, &mr), -ENOMEM);
}

TEST(bad_faults_are_refused)
{
	const enum vb_fault_kind delay = VB_FAULT_DELAY, vanish = VB_FAULT_VANISH;

	rig_start(SECOND_DEVICE "[device rxe0]\nodp = off\n");
	REFUSED(EOPNOTSUPP, "not a soft device", .kind = vanish, .device = "rxe0");
	REFUSED(EOPNOTSUPP, "not a soft device", .kind = vanish, .device = "mlx5_0");
	REFUSED(EINVAL, "several soft devices", .kind = vanish);
	REFUSED(EINVAL, "no kind", .device = "soft0");
	REFUSED(EINVAL, "no kind", .kind = VB_FAULT_PEER_VANISH + 1);
	REFUSED(EINVAL, "does not take", .kind = vanish, .count = 1);
	REFUSED(EINVAL, "cannot be injected", .kind = VB_FAULT_FAIL_COMPLETIONS,
		.status = IBV_WC_WR_FLUSH_ERR);
	REFUSED(EINVAL, "60 s", .kind = delay);
	REFUSED(EINVAL, "60 s", .kind = delay, .delay_usec = FAULT_MAX_DELAY_USEC + 1);
	REFUSED(ENOENT, "no session 9", .kind = vanish, .device = "soft0", .session = 9);
	REFUSED(ENOENT, "no tenant", .kind = vanish, .device = "soft0", .tenant = "green");
	REFUSED(EINVAL, "name one", .kind = vanish, .device = "soft0", .session = 9,
		.tenant = "red");
	expect_faults(0);
}

TEST(faults_have_a_limit)
{
	char config[FAULTS_MAX * sizeof("[device d00]\nsoft = bare\n")] = "", name[16];

	for (int i = 0, used = 0; i < FAULTS_MAX; i++)
		used += snprintf(config + used, sizeof(config) - (size_t)used,
				 "[device d%d]\nsoft = bare\n", i);
	rig_start(config);
	for (int i = 0; i < FAULTS_MAX; i++) {
		snprintf(name, sizeof(name), "d%d", i);
		INJECT(PORT_DOWN, .device = name);
	}
	REFUSED(ENOSPC, "clear some", .kind = VB_FAULT_PORT_DOWN, .device = "soft0");
	INJECT(PORT_DOWN, .device = name);
	ck_assert(is_down(PEER(.device = name)));
	ck_assert_int_eq(vb_admin_clear_faults(the_admin(), NULL), FAULTS_MAX);
}

/* The call waits for the stopped worker, and returns once that has been killed. */
TEST(a_stuck_worker_holds_up_only_its_own_faults)
{
	struct peer *stuck, *other;

	rig_start("[daemon]\nworker_timeout = 1s\n");
	verbsd->workers_may_die = true;
	stuck = PEER();
	ck_assert_int_eq(kill(newest_worker(), SIGSTOP), 0);
	other = PEER();

	INJECT(PORT_DOWN, .session = newest_session());
	ck_assert(is_down(other));
	INJECT(VANISH);
	ck_assert_msg(is_readable(vb_session_fd(stuck->session)), "the call did not wait");
	expect_refusal(vb_alloc_pd(stuck->context, &(struct vb_pd *){ NULL }), ECONNRESET, "stuck");
}
