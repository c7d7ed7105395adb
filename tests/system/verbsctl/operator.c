/* SPDX-License-Identifier: MIT */
/* The commands that look into a running daemon, and those that change it. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/harness/fixture.h"
#include "tests/harness/raw_cm.h"
#include "tests/harness/traffic.h"
#include "tests/system/verbsctl/document.h"

#define DEVICE .device = "soft0"

static struct program ctl;

static const char *number(uint64_t value)
{
	static char text[32];

	snprintf(text, sizeof(text), "%ju", (uintmax_t)value);
	return text;
}

static void exceed_max_pds(const struct peer *peer)
{
	struct vb_pd *pd;

	ck_assert_int_eq(vb_alloc_pd(peer->context, &pd), -EDQUOT);
}

DAEMON_CASE("operator");

TEST(whoami_shows_the_tenant_without_the_admin_socket)
{
	start_daemon(blue_tenant("max_qps = 4\nmax_bandwidth = 2 GiB/s"));
	PEER(DEVICE);
	ck_assert_int_eq(unlink(verbsd->admin_socket), 0);

	RUN(&ctl, 0, VERBSCTL, "whoami", "--json");
	ck_assert_str_eq(at(&ctl, "/tenant"), "blue");
	ck_assert_int_eq(number_at(&ctl, "/used/sessions"), 2);
	ck_assert_int_eq(number_at(&ctl, "/used/qps"), 1);
	ck_assert_int_eq(number_at(&ctl, "/limits/qps"), 4);
	ck_assert_int_eq(number_at(&ctl, "/rate_limits/bandwidth"), 2 * GIB);
	RUN(&ctl, 0, VERBSCTL, "whoami");
	assert_contains(ctl.out, " 4   25%\n");
	assert_contains(ctl.out, "2 GiB/s");
}

TEST(listings_count_traffic)
{
	start_daemon(blue_tenant("peers = any\ndevices = soft0"));
	check_send(PAIR(DEVICE).a, 3072);

	RUN(&ctl, 0, VERBSCTL, "sessions", "--json");
	ck_assert_str_eq(where(&ctl, "", "traffic/sent_bytes", "3072", "traffic/sent_messages"),
			 "1");
	ck_assert_str_eq(where(&ctl, "", "traffic/received_bytes", "3072", "traffic/sent_bytes"),
			 "0");
	RUN(&ctl, 0, VERBSCTL, "sessions");
	assert_contains(ctl.out, "3 KiB       0 B\n");

	peers_close();
	RUN(&ctl, 0, VERBSCTL, "tenants", "--json");
	ck_assert_int_eq(number_at(&ctl, "/0/traffic/sent_bytes"), 3072);
	ck_assert_int_eq(number_at(&ctl, "/0/users/0"), geteuid());
	ck_assert_str_eq(at(&ctl, "/0/settings/devices/0"), "soft0");
}

static const char *of_kind(const char *kind, const char *member)
{
	return where(&ctl, "/objects", "kind", kind, member);
}

TEST(show_draws_objects_below_their_parents)
{
	struct peer *peer, *remote;
	char line[128];

	start_daemon(NULL);
	peer = PEER(DEVICE, .thread_domain = true);
	remote = PEER(DEVICE);
	pair_connect(peer, remote);

	RUN(&ctl, 0, VERBSCTL, "show", "1", "--json");
	ck_assert_int_eq(number_at(&ctl, "/pid"), getpid());
	ck_assert_str_eq(of_kind("context", "device"), "soft0");
	ck_assert_str_eq(of_kind("context", "parent"), "null");
	ck_assert_str_eq(of_kind("qp", "state"), "RTS");
	ck_assert_str_eq(of_kind("qp", "peer_qp_num"), number(vb_qp_num(remote->qp)));
	ck_assert_str_ne(of_kind("qp", "peer_gid"), "null");
	ck_assert_str_eq(of_kind("mr", "length"), number(peer->size));
	assert_contains(of_kind("mr", "access"), "remote_write");
	snprintf(line, sizeof(line), "%p", (void *)peer->data);
	ck_assert_str_eq(of_kind("mr", "address"), line);
	ck_assert_str_eq(of_kind("mr", "iova"), line);

	peer_move(peer, IBV_QPS_ERR);
	peer_register(peer, 0, 8, IBV_ACCESS_ZERO_BASED);
	setenv("LC_ALL", "C", 1);
	RUN(&ctl, 0, VERBSCTL, "show", "1");
	assert_contains(ctl.out, ", iova 0, zero_based");
	assert_contains(ctl.out, "\n|-context ");
	assert_contains(ctl.out, "\n| |-pd ");
	assert_contains(ctl.out, "\n| | `-pd ");
	assert_contains(ctl.out, "\n| |   `-qp ");
	snprintf(line, sizeof(line), "RC, ERR, QPN %u", vb_qp_num(peer->qp));
	assert_contains(ctl.out, line);

	RUN(&ctl, 1, VERBSCTL, "show", "3");
	assert_contains(ctl.err, "session 3");
}

TEST(show_knows_implicit_mrs_and_address_handles)
{
	start_daemon(NULL);
	peer_register_implicit(PAIR(DEVICE, .type = IBV_QPT_UD).a);
	RUN(&ctl, 0, VERBSCTL, "sessions", "--json");
	RUN(&ctl, 0, VERBSCTL, "show", strdupa(where(&ctl, "", "used/ahs", "1", "id")), "--json");
	ck_assert_str_eq(of_kind("qp", "peer_gid"), "null");
	ck_assert_str_ne(of_kind("ah", "peer_gid"), "null");
	ck_assert_str_eq(where(&ctl, "/objects", "implicit", "true", "length"), "null");
}

TEST(show_and_metrics_know_memory_windows)
{
	struct peer *peer;

	start_daemon(NULL);
	peer = PEER(DEVICE, .more_access = IBV_ACCESS_MW_BIND);
	succeed(vb_alloc_mw(peer->pd, IBV_MW_TYPE_2, &(struct ibv_mw *){ NULL }));
	RUN(&ctl, 0, VERBSCTL, "show", "1", "--json");
	ck_assert_str_eq(of_kind("mw", "mw_type"), "2");
	assert_contains(of_kind("mr", "access"), "mw_bind");
	RUN(&ctl, 0, VERBSCTL, "show", "1");
	assert_contains(ctl.out, "type 2");
	RUN(&ctl, 0, VERBSCTL, "metrics");
	assert_contains(ctl.out, "\"mws\"} 1\n");
}

TEST(show_and_metrics_know_listeners_and_connections)
{
	struct raw_cm server, client;

	start_daemon(blue_tenant("ports = 4420\nmax_cm_requests = 1"));
	server = raw_cm_open(verbsd->socket);
	client = raw_cm_open(verbsd->socket);
	ck_assert_int_eq(raw_cm_serve(&server, CM_SPACE_TCP, 4420), 4420);
	raw_cm_join(&client, &server, 4420);
	raw_cm_call(&client, 4420);
	raw_await(server.pipe, POLLIN);
	raw_cm_call(&client, 4420);
	raw_cm_expect(&client, RAW_CM_EVENT(REJECTED));
	ck_assert_int_eq(raw_cm_serve(&client, CM_SPACE_TCP, 4421), -EPERM);

	RUN(&ctl, 0, VERBSCTL, "show", "1");
	assert_contains(ctl.out, "RC, listening at 0.0.0.0:4420, 1 waiting\n");
	assert_contains(ctl.out, "soft0, RC, connected at 127.0.0.1:4420 with 127.0.0.1:");
	RUN(&ctl, 0, VERBSCTL, "show", "1", "--json");
	ck_assert_str_eq(where(&ctl, "/objects", "state", "listening", "local_port"), "4420");
	ck_assert_str_eq(where(&ctl, "/objects", "state", "listening", "peer_address"), "null");
	ck_assert_str_eq(where(&ctl, "/objects", "state", "listening", "parent"),
			 number(server.channel));
	ck_assert_str_eq(where(&ctl, "/objects", "state", "connected", "qp"),
			 number(server.objects.rc.handle));
	RUN(&ctl, 0, VERBSCTL, "show", "2", "--json");
	ck_assert_str_eq(where(&ctl, "/objects", "state", "connected", "peer_address"),
			 "127.0.0.1");
	ck_assert_str_eq(where(&ctl, "/objects", "state", "connected", "peer_port"), "4420");

	RUN(&ctl, 0, VERBSCTL, "metrics");
	assert_contains(ctl.out, "\nverbsd_tenant_listeners{tenant=\"blue\"} 1\n");
	assert_contains(ctl.out, "\nverbsd_tenant_connections{tenant=\"blue\"} 2\n");
	assert_contains(ctl.out, "\nverbsd_tenant_rejected_requests_total{tenant=\"blue\"} 1\n");
	RUN(&ctl, 0, VERBSCTL, "refusals", "--json");
	ck_assert_str_eq(where(&ctl, "", "key", "ports", "errno"), "EPERM");
	ck_assert_str_eq(where(&ctl, "", "key", "max_cm_requests", "limit"), "1");

	raw_cm_close(&client);
	raw_cm_close(&server);
	RUN(&ctl, 0, VERBSCTL, "tenants", "--json");
	ck_assert_int_eq(number_at(&ctl, "/0/listeners") + number_at(&ctl, "/0/connections"), 0);
	ck_assert_int_eq(number_at(&ctl, "/0/rejected_requests"), 1);
}

TEST(refusals_name_the_limit_and_the_use)
{
	start_daemon(blue_tenant("max_pds = 1\n[tenant red]\nusers = 2001"));
	RUN(&ctl, 0, VERBSCTL, "refusals", "--json");
	ck_assert_str_eq(at(&ctl, ""), "[ ]");

	exceed_max_pds(PEER(DEVICE));
	RUN(&ctl, 0, VERBSCTL, "refusals", "--tenant", "blue", "--json");
	ck_assert_str_eq(at(&ctl, "/0/key"), "max_pds");
	ck_assert_str_eq(at(&ctl, "/0/errno"), "EDQUOT");
	ck_assert_str_eq(at(&ctl, "/0/reason"), vb_last_error());
	ck_assert_int_eq(number_at(&ctl, "/0/pid"), getpid());
	ck_assert_int_eq(number_at(&ctl, "/0/limit"), 1);
	ck_assert_int_eq(number_at(&ctl, "/0/used"), 1);
	ck_assert_int_eq(number_at(&ctl, "/0/asked"), 1);
	RUN(&ctl, 0, VERBSCTL, "refusals");
	assert_contains(ctl.out, "max_pds     1      1  ");

	RUN(&ctl, 0, VERBSCTL, "refusals", "--tenant", "red", "--json");
	ck_assert_str_eq(at(&ctl, ""), "[ ]");
	RUN(&ctl, 1, VERBSCTL, "refusals", "--tenant", "green");
	assert_contains(ctl.err, "green");
}

TEST(a_user_in_no_tenant_is_among_the_refusals)
{
	start_daemon("[tenant red]\nusers = 4000000000\n");
	RUN(&ctl, 1, VERBSCTL, "whoami");
	assert_contains(ctl.err, "no tenant");
	RUN(&ctl, 0, VERBSCTL, "refusals", "--json");
	ck_assert_str_eq(at(&ctl, "/0/errno"), "EACCES");
	ck_assert_str_eq(at(&ctl, "/0/tenant"), "null");
	ck_assert_str_eq(at(&ctl, "/0/session"), "null");
	ck_assert_str_eq(at(&ctl, "/0/limit"), "null");
}

TEST(revoke_ends_a_session_or_a_tenants)
{
	struct peer *first, *second;

	start_daemon(blue_tenant(""));
	first = PEER(DEVICE);
	second = PEER(DEVICE);
	PEER(DEVICE);

	RUN(&ctl, 0, VERBSCTL, "revoke", "1");
	ck_assert_str_eq(ctl.out, "Revoked 1 session.\n");
	ck_assert_int_eq(poll(&(struct pollfd){ vb_session_fd(first->session) }, 1, 0), 1);
	ck_assert_int_eq(vb_check_session(first->session), -ECONNRESET);
	ck_assert_int_eq(vb_check_session(second->session), 0);
	RUN(&ctl, 1, VERBSCTL, "revoke", "1");
	RUN(&ctl, 1, VERBSCTL, "revoke", "--tenant", "");
	ck_assert_int_eq(tenant_use(VB_QUOTA_SESSIONS), 2);

	RUN(&ctl, 0, VERBSCTL, "revoke", "--tenant", "blue", "--json");
	ck_assert_int_eq(number_at(&ctl, "/revoked_sessions"), 2);
	expect_empty_ledger();
}

TEST(reload_takes_a_good_file_and_explains_a_bad_one)
{
	start_daemon(blue_tenant("max_qps = 4"));
	PEER(DEVICE);
	write_text_file(verbsd->config, blue_tenant("max_qps = 5"));
	RUN(&ctl, 0, VERBSCTL, "reload", "--json");
	ck_assert_str_eq(at(&ctl, "/config"), verbsd->config);

	write_text_file(verbsd->config, blue_tenant("max_qp = 6"));
	RUN(&ctl, 1, VERBSCTL, "reload");
	assert_contains(ctl.err, "verbsd.conf:3");
	RUN(&ctl, 0, VERBSCTL, "whoami", "--json");
	ck_assert_int_eq(number_at(&ctl, "/limits/qps"), 5);

	write_text_file(verbsd->config, "[tenant red]\nusers = 4000000000\n");
	RUN(&ctl, 0, VERBSCTL, "reload");
	RUN(&ctl, 0, VERBSCTL, "sessions");
	ck_assert_ptr_null(strstr(ctl.out, "blue"));
	RUN(&ctl, 0, VERBSCTL, "tenants");
	ck_assert_ptr_null(strstr(ctl.out, "blue"));
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

TEST(metrics_count_tenants_and_not_sessions)
{
	struct pair pair;
	size_t lines;

	start_daemon(blue_tenant("max_pds = 2\nmax_pinned = 5 GiB"));
	RUN(&ctl, 0, VERBSCTL, "metrics");
	lines = count_lines(ctl.out);
	pair = PAIR(DEVICE);
	check_send(pair.a, 3072);
	RUN(&ctl, 0, VERBSCTL, "metrics");
	ck_assert_uint_eq(count_lines(ctl.out), lines);

	exceed_max_pds(pair.a);
	RUN(&ctl, 0, VERBSCTL, "metrics");
	assert_contains(ctl.out,
			"\nverbsd_tenant_used_objects{tenant=\"blue\",resource=\"qps\"} 2\n");
	assert_contains(ctl.out, "_limit_bytes{tenant=\"blue\",resource=\"pinned\"} 5368709120\n");
	assert_contains(ctl.out, "\nverbsd_tenant_sent_bytes_total{tenant=\"blue\"} 3072\n");
	assert_contains(ctl.out, "_policy_refusals_total{tenant=\"blue\",key=\"max_pds\"} 1\n");
	RUN(&ctl, 0, VERBSCTL, "metrics", "--json");
	ck_assert_str_eq(where(&ctl, "", "name", "verbsd_tenant_refusals_total", "value"), "1");
}

TEST(an_error_completion_is_listed_and_counted)
{
	struct pair pair;

	start_daemon(blue_tenant(""));
	pair = PAIR(DEVICE);
	post_sge(pair.a, 1, IBV_WR_RDMA_WRITE, peer_sge(pair.a, pair.a->size - 7, 8));
	expect_completion(pair.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	/* The supervisor has then read all that the workers said. */
	peers_close();

	RUN(&ctl, 0, VERBSCTL, "refusals", "--json");
	assert_contains(where(&ctl, "", "origin", "completion", "reason"),
			"SGE 0 ends 1 byte past");
	RUN(&ctl, 0, VERBSCTL, "metrics");
	assert_contains(ctl.out, "\nverbsd_tenant_error_completions_total{tenant=\"blue\"} 1\n");
	assert_contains(ctl.out, "\nverbsd_tenant_program_refusals_total{tenant=\"blue\"} 0\n");
}

/* A process's name has at most 15 bytes. */
static const struct {
	const char *name, *shown;
} hostile[] = {
	{ "\033]0;x\a\033[2J", "\\x1b]0;x\\x07\\x1b[2J" },
	{ "a\nb\rc\td\x7f", "a\\x0ab\\x0dc\\x09d\\x7f" },
	{ "\"} 1\\\",%s%n", "\"} 1\\\\\",%s%n" },
	{ "\xff\xc0\xaf\xed\xa0\x80\xe2\x82", "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82" },
	/* A C1 control, and the mark that turns text around. */
	{ "\xc2\x9b\xe2\x80\x8f", "\\xc2\\x9b\\xe2\\x80\\x8f" },
};

/* Has a process of that name refused a device of that name, and then a PD. */
static void misbehave(const char *name)
{
	struct vb_context *context;
	struct peer *peer;

	start_daemon(blue_tenant("max_pds = 1\n[tenant red]\nusers = 4000000000"));
	ck_assert_int_eq(prctl(PR_SET_NAME, name), 0);
	peer = PEER(DEVICE);
	ck_assert_int_eq(vb_open_device(peer->session, name, &context), -ENODEV);
	exceed_max_pds(peer);
}

static void expect_plain_lines(const char *shown)
{
	assert_contains(ctl.out, shown);
	for (const unsigned char *c = (const unsigned char *)ctl.out; *c; c++)
		ck_assert_msg(*c == '\n' || (*c >= ' ' && *c < 0x7f), "the byte %#x is in %.1500s",
			      *c, ctl.out);
}

TEST_EACH(a_hostile_name_stays_text, hostile)
{
	const char *shown = hostile[_i].shown;

	misbehave(hostile[_i].name);
	setenv("LC_ALL", "C", 1);
	RUN(&ctl, 0, VERBSCTL, "sessions");
	expect_plain_lines(shown);
	RUN(&ctl, 0, VERBSCTL, "show", "1");
	expect_plain_lines(shown);
	RUN(&ctl, 0, VERBSCTL, "top", "--interval", "0.1");
	expect_plain_lines(shown);
	RUN(&ctl, 0, VERBSCTL, "refusals");
	expect_plain_lines(shown);
	ck_assert_uint_eq(count_lines(ctl.out), 3);
	RUN(&ctl, 0, VERBSCTL, "metrics");
	expect_plain_lines("verbsd_tenant_refusals_total{tenant=\"blue\"} 2\n");
	ck_assert_ptr_null(strstr(ctl.out, shown));

	RUN(&ctl, 0, VERBSCTL, "sessions", "--json");
	ck_assert_str_eq(at(&ctl, "/0/process"), shown);
	RUN(&ctl, 0, VERBSCTL, "show", "1", "--json");
	ck_assert_str_eq(at(&ctl, "/process"), shown);
	RUN(&ctl, 0, VERBSCTL, "top", "--interval", "0.1", "--json");
	ck_assert_str_eq(at(&ctl, "/sessions/0/process"), shown);
	RUN(&ctl, 0, VERBSCTL, "refusals", "--json");
	ck_assert_str_eq(at(&ctl, "/0/process"), shown);
	assert_contains(at(&ctl, "/0/reason"), shown);
}

static const struct {
	const char *locale, *name, *shown;
} widths[] = {
	{ "C", "caf\u00e9", "caf\\xc3\\xa9" },
	{ "C.UTF-8", "caf\u00e9 \u4e2d", "caf\u00e9 \u4e2d" },
	/* No character, and an accent with no letter. */
	{ "C.UTF-8", "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },
	{ "C.UTF-8", "\u0301", "\u0301" },
};

TEST_EACH(a_table_escapes_what_the_locale_cannot_show, widths)
{
	misbehave(widths[_i].name);
	setenv("LC_ALL", widths[_i].locale, 1);
	RUN(&ctl, 0, VERBSCTL, "sessions");
	assert_contains(ctl.out, widths[_i].shown);
	RUN(&ctl, 0, VERBSCTL, "sessions", "--json");
	ck_assert_str_eq(at(&ctl, "/0/process"), widths[_i].name);
}

TEST(promtool_accepts_the_metrics)
{
	RUN(&ctl, 0, "/bin/sh", "-c", "command -v promtool || true");
	if (!*ctl.out)
		tap_skip("promtool, of Debian's prometheus, is not on PATH");

	misbehave(hostile[2].name);
	RUN(&ctl, 0, "/bin/sh", "-c",
	    "text=$(\"$0\" metrics) && printf '%s\\n' \"$text\" | promtool check metrics",
	    VERBSCTL);
	ck_assert_str_eq(ctl.err, "");
}
