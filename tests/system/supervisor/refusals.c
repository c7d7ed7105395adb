/* SPDX-License-Identifier: MIT */
/* The record of refusals, and floods of connections. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "lib/verbsd/cm.h"
#include "tests/harness/peer.h"
#include "tests/harness/puppets.h"

#define KEPT 128

static void report_from(const struct puppet *puppet, Vb__Origin origin, uint32_t error,
			const char *key, const char *reason)
{
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__Link__Refused refused = VB__LINK__REFUSED__INIT;
	Vb__Refusal refusal = VB__REFUSAL__INIT;

	refusal.error = error;
	refusal.reason = (char *)reason;
	refused.refusal = &refusal;
	refused.limit = (char *)key;
	refused.has_origin = origin != VB__ORIGIN__ORIGIN_DAEMON;
	refused.origin = origin;
	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_REFUSED;
	message.refused = &refused;
	puppet_send(puppet, &message);
}

static void report(const struct puppet *puppet, uint32_t error, const char *key, const char *reason)
{
	report_from(puppet, VB__ORIGIN__ORIGIN_DAEMON, error, key, reason);
}

static void expect_own_cgroup(const char *cgroup)
{
	_cleanup_(freep) char *ours = read_text_file("/proc/self/cgroup");
	_cleanup_(freep) char *line = format_string("0::%s\n", cgroup);

	if (ours && strstr(ours, "0::/"))
		assert_contains(ours, line);
	else
		ck_assert_str_eq(cgroup, "");
}

DAEMON_CASE("refusals");

TEST(a_quotas_refusal_says_who_and_how_much)
{
	const uint64_t before = clock_read(CLOCK_REALTIME) / NSEC_PER_USEC;
	const struct vb_refusal_info *refusal;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_qps = 10"));
	puppet = greeted_puppet();
	expect_own_cgroup(list_sessions(1)[0]->cgroup);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 8), 0);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__QPS, 11), EDQUOT);
	puppet_leave(&puppet);

	refusal = list_refusals("blue", 1)[0];
	ck_assert_uint_ge(refusal->time_usec, before);
	ck_assert_str_eq(refusal->tenant, "blue");
	ck_assert(refusal->session == 1 && refusal->uid == geteuid() && refusal->pid == getpid());
	expect_own_cgroup(refusal->cgroup);
	ck_assert_int_eq(refusal->error, EDQUOT);
	ck_assert_str_eq(refusal->key, "max_qps");
	ck_assert(refusal->limit == 10 && refusal->used == 8 && refusal->asked == 3);
	assert_contains(refusal->reason, "raise max_qps");
	ck_assert_int_eq(
		vb_admin_list_refusals(the_admin(), "red", &(struct vb_refusal_info **){ NULL }),
		-ENOENT);
}

TEST(a_workers_refusals_are_bounded_and_stay_text)
{
	_cleanup_(freep) char *endless = format_string("%060000d", 0);
	const struct vb_refusal_count *const *counts;
	struct vb_refusal_info **list;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_request_rate = 5000/s"));
	puppet = greeted_puppet();
	report(&puppet, EPERM, "peers", "%n\nverbsd: forged\033[2J");
	report(&puppet, EAGAIN, "max_request_rate", "slow down");
	report(&puppet, EINVAL, "made\nup", endless);
	report(&puppet, EINVAL, "PEERS", "");
	puppet_leave(&puppet);

	list = list_refusals(NULL, 4);
	ck_assert_str_eq(list[0]->reason, "%n\nverbsd: forged\033[2J");
	expect_log("session 1: refused: %n\\x0averbsd: forged\\x1b[2J\n");
	ck_assert(list[1]->limit == 5000 && list[1]->asked == 0);
	ck_assert(!list[2]->key && !list[3]->key);
	ck_assert_uint_eq(strlen(list[2]->reason), 1023);

	counts = list_tenants(1)[0]->refusals;
	ck_assert_str_eq(counts[0]->key, "peers");
	ck_assert(!*counts[2]->key && counts[2]->count == 2 && !counts[3]);
}

TEST(each_origin_pushes_out_only_its_own)
{
	const struct vb_tenant_info *tenant;
	struct vb_refusal_info **list;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant(""));
	puppet = greeted_puppet();
	report(&puppet, EPERM, "peers", "the daemon's own");
	report_from(&puppet, VB__ORIGIN__ORIGIN_COMPLETION, EIO, NULL, "a completion");
	/* An origin that is unknown gets the least trust. */
	for (int i = 0; i < 2 * KEPT; i++)
		report_from(&puppet, i % 2 ? VB__ORIGIN__ORIGIN_PROGRAM : 77, EPERM, "peers",
			    "hearsay");
	puppet_leave(&puppet);

	list = list_refusals("blue", 2 + KEPT);
	ck_assert(list[0]->origin == VB_ORIGIN_DAEMON && list[1]->origin == VB_ORIGIN_COMPLETION);
	for (size_t i = 2; list[i]; i++)
		ck_assert(list[i]->origin == VB_ORIGIN_PROGRAM && !list[i]->key);
	tenant = list_tenants(1)[0];
	ck_assert(tenant->error_completions == 1 && tenant->program_refusals == 2 * KEPT);
	ck_assert_uint_eq(tenant->refusals[0]->count, 1);
	ck_assert_int_eq(count_in_log("hearsay"), 0);
}

TEST_LOOP(a_refusal_needs_an_errno, 0, 2)
{
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	puppet = greeted_puppet();
	report(&puppet, _i ? 4096 : 0, NULL, "");
	puppet_expect_farewell(&puppet, "reported a refusal with error");
	list_refusals(NULL, 0);
}

/* The worker's reports keep their order, so none can come after this one. */
static void expect_first_refusal(struct peer *peer)
{
	struct vb_refusal_info **list = NULL;
	struct patience patience = {};
	struct ibv_port_attr port;

	expect_refusal(vb_query_port(peer->context, 9, &port, sizeof(port)), EINVAL, "no port 9");
	while (expect_ok(vb_admin_list_refusals(the_admin(), NULL, &list)) == 0) {
		vb_admin_free_refusals(list);
		patience_wait(&patience, "the record of a refusal");
	}
	assert_contains(list[0]->reason, "no port 9");
	ck_assert_ptr_null(list[1]);
	vb_admin_free_refusals(list);
}

TEST(the_question_about_ece_that_librdmacm_always_asks_is_not_recorded)
{
	struct ibv_ece ece = {};
	struct peer *peer;

	start_daemon("[device bare0]\nsoft = bare");
	peer = PEER(.device = "bare0");
	expect_refusal(vb_query_ece(peer->qp, &ece), EOPNOTSUPP, "no enhanced connection");
	expect_first_refusal(peer);
}

TEST(a_long_queue_of_a_connection_managers_events_causes_no_refusal)
{
	const int count = 300;
	struct vbi_cm_channel *channel;
	struct vbi_cm_event event;
	struct vbi_cm_id *id;
	struct peer *peer;

	start_daemon(NULL);
	peer = PEER(.device = "soft0");
	expect_ok(vbi_cm_create_channel(peer->session, &channel));
	expect_ok(vbi_cm_create_id(channel, CM_SPACE_TCP, IBV_QPT_RC, 1, &id));
	for (int i = 0; i < count; i++)
		expect_ok(vbi_cm_post_event(id, VB__CM_EVENT_TYPE__CM_USER, 0, 0));
	for (int i = 0; i < count; i++)
		expect_ok(vbi_cm_get_event(channel, &event));
	expect_first_refusal(peer);
}

TEST(a_denied_user_is_recorded_and_its_name_stays_text)
{
	const struct vb_refusal_info *refusal;

	start_daemon_with_puppets("[tenant others]\n");
	prctl(PR_SET_NAME, "%s\nverbsd: \xff");
	expect_farewell(dial(verbsd->socket), EACCES, "no tenant");

	refusal = list_refusals(NULL, 1)[0];
	ck_assert(!refusal->tenant && !refusal->session && refusal->error == EACCES);
	ck_assert_str_eq(refusal->process, "%s\nverbsd: \xff");
	expect_log("(%s\\x0averbsd: \\xff)");
	list_refusals("others", 0);
	ck_assert_uint_eq(query_daemon()->denied, 1);
}

TEST(a_flood_pushes_out_only_its_own_refusals)
{
	_cleanup_(freep) char *wordy = format_string("%01000d", 0);
	_cleanup_(freep) char *moved =
		format_string("[tenant green]\nusers = %u\n[tenant blue]\n", geteuid());
	struct vb_refusal_info **list;
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_sessions = 0"));
	expect_farewell(dial(verbsd->socket), EDQUOT, "max_sessions");
	reload_with(moved);
	puppet = greeted_puppet();
	for (int i = 0; i < 1000; i++)
		report(&puppet, EPERM, "peers", wordy);
	puppet_leave(&puppet);
	reload_with("[tenant green]\n[tenant blue]\n");
	for (int i = 0; i < 1000; i++)
		expect_farewell(dial(verbsd->socket), EACCES, "no tenant");

	list = list_refusals(NULL, 1 + 2 * KEPT);
	ck_assert_str_eq(list[0]->key, "max_sessions");
	for (size_t i = 1; i <= KEPT; i++) {
		ck_assert_uint_eq(list[i]->id, 1001 - KEPT + i);
		ck_assert_uint_eq(list[KEPT + i]->id, 2001 - KEPT + i);
	}
	list_refusals("green", KEPT);
	ck_assert_uint_eq(list_tenants(2)[0]->refusals[0]->count, 1000);
	ck_assert_uint_eq(query_daemon()->denied, 1000);
}

TEST(new_sessions_count_against_the_request_rate)
{
	const struct vb_refusal_info *refusal;
	struct puppet first, second;
	_Atomic uint64_t *clock;
	uint64_t spent;

	start_daemon_with_puppets(blue_tenant("max_request_rate = 1/s"));
	first = puppet_connect();
	clock = &first.clocks->spent_until[VB__RATE__REQUEST_RATE];
	spent = clock_now() + NSEC_PER_SEC;
	*clock = spent;
	second = puppet_connect();
	ck_assert_uint_ge(*clock, spent + NSEC_PER_SEC);

	*clock = clock_now() + 1000 * NSEC_PER_SEC;
	expect_farewell(dial(verbsd->socket), EAGAIN, "max_request_rate = 1/s");
	refusal = list_refusals("blue", 1)[0];
	ck_assert_str_eq(refusal->key, "max_request_rate");
	ck_assert(refusal->limit == 1 && !refusal->session);
	puppet_leave(&first);
	puppet_leave(&second);
}

/* So that connections pile up in the socket's queue. */
static void pause_daemon(void)
{
	kill(verbsd->pid, SIGSTOP);
	ck_assert_int_eq(waitpid(verbsd->pid, NULL, WUNTRACED), verbsd->pid);
}

static uint64_t session_of(const struct puppet *puppet)
{
	return ((const Vb__Link__ToWorker *)puppet->start.message)->start->session;
}

TEST(a_connection_that_has_gone_gets_no_worker)
{
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	pause_daemon();
	for (int i = 0; i < 100; i++)
		close(dial(verbsd->socket));
	kill(verbsd->pid, SIGCONT);
	puppet = puppet_connect();
	ck_assert_uint_eq(session_of(&puppet), 1);
	puppet_leave(&puppet);
	expect_empty_ledger();
}

TEST(tenants_take_turns_to_get_workers)
{
	const gid_t own = getegid();
	struct puppet puppet;
	int flood[100], quiet;

	if (geteuid() != 0)
		tap_skip("changing groups needs root");
	start_daemon_with_puppets("[tenant noisy]\ngroups = 4242\n[tenant quiet]\ngroups = 4243\n");
	pause_daemon();
	ck_assert_int_eq(setegid(4242), 0);
	for (size_t i = 0; i < ARRAY_SIZE(flood); i++)
		flood[i] = dial(verbsd->socket);
	ck_assert_int_eq(setegid(4243), 0);
	quiet = dial(verbsd->socket);
	ck_assert_int_eq(setegid(own), 0);
	kill(verbsd->pid, SIGCONT);

	puppet = puppet_attach(quiet);
	ck_assert_uint_lt(session_of(&puppet), 10);
	puppet_leave(&puppet);
	/* Some may still be waiting. */
	stop_daemon();
	for (size_t i = 0; i < ARRAY_SIZE(flood); i++)
		close(flood[i]);
}
