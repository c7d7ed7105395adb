/* SPDX-License-Identifier: MIT */
/* verbsctl's command line, devices, listings and ping, as people and scripts call them. */
#include <arpa/inet.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "client/ping/probe.h"
#include "tests/harness/puppets.h"
#include "tests/system/verbsctl/document.h"

#define LOOPBACK "127.0.0.1"

static struct program ctl, listener;

/* Each with the operand that it needs. The doctor has more to say about a missing daemon. */
static const char *const commands[][2] = {
	{ "devices" }, { "metrics" },	  { "ping" },	  { "refusals" },
	{ "reload" },  { "revoke", "1" }, { "sessions" }, { "show", "1" },
	{ "tenants" }, { "top" },	  { "whoami" },	  { "addresses" },
};

DAEMON_CASE("verbsctl");

TEST_EACH(a_command_has_help_and_explains_a_missing_daemon, commands)
{
	start_daemon(NULL);
	stop_daemon();

	RUN(&ctl, 0, VERBSCTL, "--help");
	assert_contains(ctl.out, commands[_i][0]);
	RUN(&ctl, 0, VERBSCTL, commands[_i][0], "--help");
	assert_contains(ctl.out, "Example");

	RUN(&ctl, 1, VERBSCTL, commands[_i][0], "--json", commands[_i][1]);
	assert_contains(ctl.err, "start verbsd, or set VERBSD_SOCKET");
	ck_assert_str_eq(ctl.out, "");
}

static const struct {
	const char *arguments[4];
	const char *told;
} wrong_calls[] = {
	{ { NULL }, "Usage:" },
	{ { "session\033" }, "\"session\\x1b\" is not a command" },
	{ { "sessions", "all" }, "unexpected argument \"all\"" },
	{ { "tenants", "--xml" }, "verbsctl tenants --help" },
	{ { "ping", "--size" }, "verbsctl ping --help" },
	{ { "ping", "--size", "0" }, "from 1 to 64 MiB" },
	{ { "ping", "--size", "67108865" }, "from 1 to 64 MiB" },
	{ { "ping", "--size", "1MB" }, "write KiB, MiB" },
	{ { "ping", "--count", "1000001" }, "from 1 to 1000000" },
	{ { "ping", LOOPBACK, "--port", "65536" }, "from 1 to 65535" },
	{ { "ping", "--cm" }, "--cm goes with" },
	{ { "ping", "--cm", LOOPBACK, "--device=soft0" }, "the address chooses the device" },
	{ { "ping", "--port", "1" }, "--port goes with" },
	{ { "ping", "--bind", LOOPBACK }, "--bind goes with --listen" },
	{ { "ping", "--listen", LOOPBACK }, "--listen or a host" },
	{ { "ping", "--listen", "--count", "1" }, "the end that connects" },
	{ { "show" }, "give the ID of a session" },
	{ { "show", "1x" }, "\"1x\" is not the ID" },
	{ { "revoke" }, "give the ID of a session" },
	{ { "revoke", "" }, "\"\" is not the ID" },
	{ { "revoke", "1", "--tenant", "blue" }, "not both" },
	{ { "revoke", "1", "2" }, "unexpected argument \"2\"" },
	{ { "top", "--interval", "0.09" }, "from 0.1 to 3600" },
	{ { "top", "--interval", "3601" }, "from 0.1 to 3600" },
	{ { "top", "--interval", "61min" }, "from 0.1 to 3600" },
	{ { "top", "--interval", "nan" }, "from 0.1 to 3600" },
	{ { "top", "--interval", "1.2.3" }, "from 0.1 to 3600" },
	{ { "top", "--count", "-1" }, "digits alone" },
};

TEST_EACH(a_wrong_call_exits_with_2, wrong_calls)
{
	const char *const *arguments = wrong_calls[_i].arguments;

	/* With no daemon, a call that was taken for right stops before it opens a port. */
	start_daemon(NULL);
	stop_daemon();
	RUN(&ctl, 2, VERBSCTL, arguments[0], arguments[1], arguments[2], arguments[3]);
	assert_contains(ctl.err, wrong_calls[_i].told);
	ck_assert_str_eq(ctl.out, "");
}

TEST(devices_show_their_features)
{
	char device[8] = "", pointer[64];

	start_daemon("[device plain]\nsoft = bare\n");
	RUN(&ctl, 0, VERBSCTL, "devices", "--json");
	for (int i = 0; strcmp(device, "plain") != 0; i++) {
		ck_assert_int_lt(i, 256);
		snprintf(pointer, sizeof(pointer), "/%d/name", i);
		snprintf(device, sizeof(device), "%.7s", at(&ctl, pointer));
		snprintf(pointer, sizeof(pointer), "/%d/features/thread_domain", i);
	}
	ck_assert_str_eq(at(&ctl, pointer), "emulated");
	assert_contains(ctl.out, "\"thread_domain\": \"native\"");
	assert_contains(ctl.out, "\"best\": true");

	RUN(&ctl, 0, VERBSCTL, "devices");
	assert_contains(ctl.out, "soft device, GUID");
	assert_contains(ctl.out, "active, Ethernet, MTU");
	assert_contains(ctl.out, "RoCE v2, best");
	assert_contains(ctl.out, "implicit_odp");
}

TEST(a_device_that_cannot_be_opened_is_a_failure)
{
	start_daemon(blue_tenant("max_contexts = 0"));
	RUN(&ctl, 1, VERBSCTL, "devices", "--json");
	assert_contains(at(&ctl, "/0/error"), "max_contexts = 0");
	RUN(&ctl, 1, VERBSCTL, "devices");
	assert_contains(ctl.err, "max_contexts = 0");
}

TEST(sessions_and_tenants_show_the_ledger)
{
	static const char shown[] = "\\x1b[2J\\x0a\"\\xff\\\\\u00e9";
	struct puppet puppet;

	start_daemon_with_puppets(blue_tenant("max_pinned = 2G"));
	RUN(&ctl, 0, VERBSCTL, "sessions", "--json");
	ck_assert_str_eq(at(&ctl, ""), "[ ]");

	setenv("LC_ALL", "C.UTF-8", 1);
	prctl(PR_SET_NAME, "\033[2J\n\"\xff\\\u00e9");
	puppet = puppet_connect();
	puppet_hello(&puppet, 1);
	ck_assert_int_eq(puppet_charge(&puppet, VB__RESOURCE__PINNED, 1536 * MIB), 0);

	RUN(&ctl, 0, VERBSCTL, "--json", "sessions");
	ck_assert_str_eq(at(&ctl, "/0/process"), shown);
	ck_assert_int_eq(number_at(&ctl, "/0/pid"), getpid());
	ck_assert_int_eq(number_at(&ctl, "/0/used/pinned"), 1536 * MIB);
	RUN(&ctl, 0, VERBSCTL, "sessions");
	assert_contains(ctl.out, shown);
	assert_contains(ctl.out, "1.5 GiB");

	RUN(&ctl, 0, VERBSCTL, "tenants", "--json");
	ck_assert_str_eq(at(&ctl, "/0/name"), "blue");
	ck_assert_int_eq(number_at(&ctl, "/0/used/pinned"), 1536 * MIB);
	ck_assert_int_eq(number_at(&ctl, "/0/limits/pinned"), 2 * GIB);
	RUN(&ctl, 0, VERBSCTL, "tenants");
	assert_contains(ctl.out, "2 GiB   75%\n");
	puppet_leave(&puppet);
}

static const struct {
	const char *size, *count;
	long long checked;
} pings[] = {
	{ "1", "1", 2 },
	{ "4097", "300", (300 + 16) * 4097LL },
	{ "64 MiB", "1", 128 * MIB },
};

TEST_EACH(ping_checks_data, pings)
{
	start_daemon(NULL);
	RUN(&ctl, 0, VERBSCTL, "ping", "--device", "soft0", "--json", "--size", pings[_i].size,
	    "--count", pings[_i].count);
	ck_assert_int_eq(number_at(&ctl, "/checked_bytes"), pings[_i].checked);
	ck_assert_int_gt(number_at(&ctl, "/latency/write/min_ns"), 0);
	ck_assert_int_ge(number_at(&ctl, "/latency/read/max_ns"),
			 number_at(&ctl, "/latency/read/median_ns"));
	ck_assert_str_ne(at(&ctl, "/bandwidth/bytes_per_second"), "(absent)");
	expect_empty_ledger();
}

TEST(ping_passes_on_a_refusal)
{
	start_daemon(blue_tenant("max_qps = 1"));
	RUN(&ctl, 1, VERBSCTL, "ping", "--device", "soft0");
	assert_contains(ctl.err, "max_qps = 1");
	RUN(&ctl, 1, VERBSCTL, "ping", "--device", "nonesuch");
	assert_contains(ctl.err, "nonesuch");
	assert_contains(ctl.err, "soft0");
	expect_empty_ledger();
}

/* Returns its port. */
static const char *start_listener(void)
{
	static char port[8];

	START(&listener, VERBSCTL, "ping", "--listen", "--bind", LOOPBACK, "--port", "0",
	      "--device", "soft0", "--json");
	ck_assert_int_eq(sscanf(program_next_line(&listener),
				"verbsctl: listening on " LOOPBACK " port %7s", port),
			 1);
	return port;
}

TEST(two_pings_meet_over_tcp)
{
	start_daemon(NULL);
	RUN(&ctl, 0, VERBSCTL, "ping", LOOPBACK, "--port", start_listener(), "--device", "soft0",
	    "--count", "20");
	assert_contains(ctl.out, "write bandwidth");
	assert_contains(ctl.out, "arrived intact over soft0");
	program_finish(&listener, 0);
	ck_assert_int_eq(number_at(&listener, "/checked_bytes"), MIB);
}

static const char *const hosts[][2] = { { LOOPBACK, LOOPBACK }, { "::1", "[::1]" } };

TEST_EACH(two_pings_meet_by_address, hosts)
{
	const char *host = hosts[_i][0], *line;
	_cleanup_(freep) char *port = NULL;

	start_daemon(blue_tenant("devices = soft0"));
	START(&listener, VERBSCTL, "ping", "--cm", "--listen", "--bind", host, "--port", "0",
	      "--json");
	line = program_next_line(&listener);
	assert_contains(line, hosts[_i][1]);
	port = format_string("%ld", strtol(strrchr(line, ':') + 1, NULL, 10));

	RUN(&ctl, 0, VERBSCTL, "ping", "--cm", host, "--port", port, "--count", "20");
	assert_contains(ctl.out, "arrived intact over soft0");
	program_finish(&listener, 0);
	ck_assert_int_eq(number_at(&listener, "/checked_bytes"), MIB);

	RUN(&ctl, 1, VERBSCTL, "ping", "--cm", host, "--port", port);
	assert_contains(ctl.err, "run \"verbsctl ping --cm --listen\" there");
	expect_empty_ledger();
}

TEST(addresses_are_listed_for_people_and_scripts)
{
	start_daemon(blue_tenant("devices = soft0"));
	RUN(&ctl, 0, VERBSCTL, "addresses");
	assert_contains(ctl.out, LOOPBACK);
	RUN(&ctl, 0, VERBSCTL, "addresses", "--json", "--device", "soft0");
	ck_assert_str_eq(at(&ctl, "/0/address"), LOOPBACK);
	ck_assert_str_eq(at(&ctl, "/0/device"), "soft0");
	ck_assert_int_eq(number_at(&ctl, "/0/port"), 1);
	RUN(&ctl, 0, VERBSCTL, "addresses", "--best");
	ck_assert_str_eq(ctl.out, LOOPBACK "\n");
	RUN(&ctl, 0, VERBSCTL, "addresses", "--best", "--json");
	ck_assert_str_eq(at(&ctl, "/address"), LOOPBACK);
	RUN(&ctl, 1, VERBSCTL, "addresses", "--device", "nonesuch");
	assert_contains(ctl.err, "soft0");
}

TEST(an_address_outside_the_view_is_not_listed)
{
	start_daemon(blue_tenant("devices = soft0\ngid = fe80::/10"));
	RUN(&ctl, 0, VERBSCTL, "addresses", "--json");
	ck_assert_str_eq(at(&ctl, "/0/address"), "(absent)");
	RUN(&ctl, 1, VERBSCTL, "addresses", "--best");
	ck_assert_str_eq(ctl.out, "");
	assert_contains(ctl.err, "verbsctl devices");
}

static struct sockaddr_in loopback(long port)
{
	return (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
}

TEST(a_closed_port_is_explained)
{
	_cleanup_(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof(address);
	char port[8];

	ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, size), 0);
	ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &size), 0);
	snprintf(port, sizeof(port), "%u", ntohs(address.sin_port));
	start_daemon(NULL);
	RUN(&ctl, 1, VERBSCTL, "ping", LOOPBACK, "--port", port, "--device", "soft0");
	assert_contains(ctl.err, "run \"verbsctl ping --listen\" there");
}

static const struct {
	char bytes[88];
	size_t size;
	const char *told;
} strangers[] = {
	{ "", 0, "has gone" },
	{ "vbping1\1", 8, "is not verbsctl ping" },
	{ "GET / HTTP/1.0\r\n", 88, "is not verbsctl ping" },
	{ { 'v', 'b', 'p', 'i', 'n', 'g', '1', 1, [84] = 4, 0, 0, 1 }, 88, "67108865 bytes" },
};

/* Sends a new listener `bytes` and no more, and expects it to fail. */
static void mislead_listener(const void *bytes, size_t size, const char *told)
{
	_cleanup_(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const struct sockaddr_in address = loopback(strtol(start_listener(), NULL, 10));

	ck_assert_int_eq(connect(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(write(fd, bytes, size), size);
	shutdown(fd, SHUT_WR);
	program_finish(&listener, 1);
	assert_contains(listener.err, told);
}

TEST_EACH(a_listener_refuses_a_stranger, strangers)
{
	start_daemon(NULL);
	mislead_listener(strangers[_i].bytes, strangers[_i].size, strangers[_i].told);
}

TEST(a_listener_notices_data_that_never_came)
{
	struct {
		char magic_and_step[8];
		struct probe_offer offer;
	} messages[] = { { "vbping1\1", { .region_size = htonl(1) } }, { "vbping1\2" } };
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC);
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_qp *qp;

	start_daemon(NULL);
	ck_assert_int_eq(vb_connect(NULL, &session), 0);
	ck_assert_int_eq(vb_open_device(session, "soft0", &context), 0);
	ck_assert_int_eq(vb_alloc_pd(context, &pd), 0);
	ck_assert_int_eq(vb_create_cq(context, NULL, &attr.send_cq), 0);
	attr.recv_cq = attr.send_cq;
	ck_assert_int_eq(vb_create_qp(pd, &attr, &qp), 0);
	ck_assert_int_eq(vb_qp_endpoint(qp, &messages[0].offer.endpoint), 0);

	mislead_listener(messages, sizeof(messages), "the data is wrong: byte 0");
	vb_disconnect(session);
}
