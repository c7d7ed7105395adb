/* SPDX-License-Identifier: MIT */
/* A provision gets no more than the tenant that it names. */
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "tests/system/provisions/job.h"

#define IN_BLUE(members) JOB(",'tenant':'blue'" members)

DAEMON_CASE("parent");

TEST(its_use_counts_against_the_parent)
{
	struct peer *outside, *inside;
	struct vb_pd *pd;

	start_daemon(blue_tenant("max_pds = 3"));
	expect_ok(apply(IN_BLUE(",'limits':{'max_pds':100}")));
	outside = PEER();
	inside = PEER(.socket = JOB_SOCKET);
	ck_assert_int_eq(query_device(inside->context).max_pd, 3);
	expect_ok(vb_alloc_pd(inside->context, &pd));
	expect_refusal(vb_alloc_pd(inside->context, &pd), EDQUOT,
		       "tenant \"blue\" has max_pds = 3");
	expect_refusal(vb_alloc_pd(outside->context, &pd), EDQUOT, "uses 3");
	ck_assert_uint_eq(use_of("job", VB_QUOTA_PDS), 2);

	check_send(pair_connect(inside, outside).a, 1000);
	for (struct patience patience = {}; find_tenant("job")->traffic->sent_bytes != 1000;)
		patience_wait(&patience, "the count of what was sent");
	ck_assert_uint_eq(find_tenant("blue")->traffic->sent_bytes, 1000);
	delete_job();
	ck_assert_uint_eq(use_of("blue", VB_QUOTA_PDS), 1);
}

/* Alone, either would take half as long. How much longer they take is not judged. */
TEST_LOOP(it_shares_the_rates_of_the_parent, 0, 3)
{
	static const char *const rates[] = { "max_message_rate = 200/s",
					     "max_bandwidth = 200 KiB/s",
					     "max_request_rate = 200/s" };
	const uint64_t rounds = 25, burst = 20 * NSEC_PER_MSEC;
	struct peer *peers[2];
	uint64_t start;

	start_daemon(blue_tenant(rates[_i]));
	expect_ok(apply(IN_BLUE()));
	peers[0] = PEER();
	peers[1] = PEER(.socket = JOB_SOCKET);
	pair_connect(peers[0], peers[1]);
	start = clock_now();
	for (uint64_t i = 0; i < 2 * rounds; i++) {
		struct peer *peer = peers[i % 2];

		post_sge(peer, i, IBV_WR_RDMA_WRITE, peer_sge(peer, 0, KIB));
		expect_success(peer->send_cq, i);
		query_qp(peer->qp);
	}
	ck_assert_uint_ge(clock_now() - start + burst, (2 * rounds - 1) * NSEC_PER_SEC / 200);
}

TEST(to_revoke_the_parent_takes_its_provisions_sessions)
{
	start_daemon(blue_tenant(""));
	expect_ok(apply(IN_BLUE()));
	PEER();
	PEER(.socket = JOB_SOCKET);
	ck_assert_int_eq(vb_admin_revoke_tenant(the_admin(), "job"), 1);
	PEER(.socket = JOB_SOCKET);
	ck_assert_int_eq(vb_admin_revoke_tenant(the_admin(), "blue"), 2);
	expect_empty_ledger();
	expect_ok(try_job());
}

static const struct narrowing {
	const char *key, *parent, *own;
	/* What they have in common. NULL if that is nothing. */
	const char *common;
	bool is_within;
} narrowings[] = {
	{ "devices", "a0, b0:1", "all", "a0, b0:1", true },
	{ "devices", "a0, b0:1", "A0:2, b0:1", "A0:2, b0:1", true },
	{ "devices", "a0, b0:1", "b0, c0", "b0:1" },
	{ "devices", "b0:1", "b0:2" },
	{ "devices", "a0", "a00" },
	{ "devices", "ab*", "AB0, abc*", "AB0, abc*", true },
	{ "devices", "ab0, b0", "ab*", "ab0" },
	{ "devices", "ab*:1", "ab0", "ab0:1" },
	{ "devices", "ab0", "a*:2", "ab0:2" },
	{ "devices", "ab*", "ac*" },
	{ "peers", "any", "192.0.2.7", "192.0.2.7", true },
	{ "peers", "192.0.2.0/25", "192.0.2.64/26", "192.0.2.64/26", true },
	{ "peers", "192.0.2.0/25, fd00::/8", "192.0.2.0/24", "192.0.2.0/25" },
	{ "peers", "192.0.2.0/25", "192.0.2.128" },
	{ "service_levels", "0-1, 2-5", "1-2", "1, 2", true },
	{ "service_levels", "2-5", "4-9", "4-5" },
	{ "traffic_classes", "2-5", "6" },
	{ "ports", "7000-7099", "any", "7000-7099", true },
	{ "ports", "7000-7099", "none", "none", true },
	{ "ports", "7000-7049, 7050-65535", "7040-7060", "7040-7049, 7050-7060", true },
	{ "ports", "7000-7099", "7090-7100", "7090-7099" },
	{ "ports", "7000-7099", "7100" },
	{ "ports", "any", "1024", "1024", true },
	{ "ports", "none", "any", "none", true },
	{ "ports", "none", "7000" },
	{ "cpus", "0-1", "any", "0-1", true },
	{ "cpus", "any", "1", "1", true },
	{ "pkeys", "0x8001, 0x2", "0x0001", "0x0001", true },
	{ "pkeys", "0x1", "0x2" },
	{ "gid", "auto", "all", "auto", true },
	{ "gid", "all", "auto", "auto", true },
	{ "gid", "0-3, fd00::/8", "fd00::1, 2", "fd00::1, 2", true },
	{ "gid", "auto", "0" },
	{ "gid", "0", "auto" },
	{ "gid", "::/0", "0" },
};

static void expect_setting(const char *key, const char *expected)
{
	const struct vb_setting *const *setting = find_tenant("job")->settings;
	char text[256] = "";

	while (strcmp((*setting)->key, key) != 0)
		setting++;
	for (const char *const *value = (*setting)->values; *value; value++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s",
			 *text ? ", " : "", *value);
	ck_assert_str_eq(text, expected);
}

static int apply_narrowing(const struct narrowing *row)
{
	return apply(IN_BLUE(",'%s':'%s'"), row->key, row->own);
}

static void check_narrowing(const struct narrowing *row)
{
	_cleanup_(freep) char *line = format_string("%s = %s", row->key, row->parent);

	reload_with(blue_tenant(""));
	expect_ok(apply_narrowing(row));
	reload_with(blue_tenant(line));
	if (row->common) {
		expect_setting(row->key, row->common);
		ck_assert_ptr_null(query_job()->trouble);
		ck_assert_int_eq(apply_narrowing(row), VB_PROVISION_UNCHANGED);
	} else {
		assert_contains(query_job()->trouble ?: "", row->key);
		expect_refusal(try_job(), EACCES, "suspended");
		expect_refusal(apply_narrowing(row), EPERM, row->key);
	}

	delete_job();
	if (row->is_within)
		expect_ok(apply_narrowing(row));
	else
		expect_refusal(apply_narrowing(row), EPERM, row->key);
	delete_job();
}

TEST(an_apply_must_be_within_the_parent_and_a_reload_narrows)
{
	start_daemon(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(narrowings); i++)
		check_narrowing(&narrowings[i]);
}

TEST(a_parent_with_peers_and_no_lids_has_no_lid_to_give)
{
	start_daemon(blue_tenant("peers = fe80::/64"));
	expect_refusal(apply(IN_BLUE(",'lids':'7'")), EPERM, "reaches no LID");
	reload_with(blue_tenant("peers = fe80::/64\nlids = 1-9"));
	expect_ok(apply(IN_BLUE(",'lids':'7'")));
	reload_with(blue_tenant("peers = fe80::/64"));
	expect_refusal(try_job(), EACCES, "suspended");
	delete_job();
}

TEST(a_running_session_follows_the_reach_of_the_parent)
{
	struct vb_endpoint endpoint;
	struct peer *peer;

	start_daemon(blue_tenant(""));
	expect_ok(apply(IN_BLUE()));
	peer = PEER(.socket = JOB_SOCKET);
	reload_with(blue_tenant("peers = 198.51.100.7"));
	await_worker();
	expect_ok(vb_qp_endpoint(peer->qp, &endpoint));
	expect_refusal(vb_connect_qp(peer->qp, &endpoint), EPERM, "may not reach");
}

TEST(without_its_parent_it_admits_nobody)
{
	struct peer *peer;

	start_daemon(blue_tenant(""));
	expect_ok(apply(IN_BLUE()));
	peer = PEER(.socket = JOB_SOCKET);
	reload_with("[tenant red]");
	expect_refusal(try_job(), EACCES, "suspended");
	expect_refusal(apply(IN_BLUE()), ENOENT, "tenant: ");
	expect_refusal(apply("{'name':'blue'}"), EEXIST, "name: ");
	ck_assert_ptr_nonnull(find_warning("\"blue\" is no longer in the configuration"));
	list_sessions(0);
	expect_refusal(vb_check_session(peer->session), ECONNRESET, "it is suspended");

	restart_daemon(SIGTERM);
	expect_refusal(try_job(), EACCES, "suspended");
	ck_assert(find_tenant("blue")->removed);
	ck_assert(!find_tenant("job")->removed);
	reload_with(blue_tenant(""));
	ck_assert_ptr_null(find_warning("provisions"));
	PEER(.socket = JOB_SOCKET);
	ck_assert_uint_eq(use_of("blue", VB_QUOTA_QPS), 1);

	reload_with("[tenant red]");
	delete_job();
	list_tenants(1);
}
