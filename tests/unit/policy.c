/* SPDX-License-Identifier: MIT */
/* A tenant's view, reach and rates: as people type them, and as a worker gets them. */
#include "daemon/supervisor/config/policy.h"
#include "daemon/supervisor/config/file.h"

#include <errno.h>

#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"

static struct config *config;
static struct reason reason;

static void unload(void)
{
	if (config)
		config_free(TAKE_PTR(config));
}

static int load_file(const char *heading, const char *keys)
{
	_cleanup_(freep) char *directory = scratch_create("policy");
	_cleanup_(freep) char *path = format_string("%s/conf", directory);
	_cleanup_(freep) char *text = format_string("%s%s\n", heading, keys);

	unload();
	write_text_file(path, text);
	return config_load(&(struct config_source){ .path = path }, &config, &reason);
}

static int load(const char *keys)
{
	return load_file("[tenant a]\n", keys);
}

static void expect_printed(const char *keys, const char *line)
{
	_cleanup_(freep) char *whole_line = format_string("\n%s\n", line);
	_cleanup_(freep) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	ck_assert_msg(load(keys) == 0, "%s", reason.text);
	config_print(config, stream);
	fclose(stream);
	assert_contains(text, whole_line);
}

static const struct {
	const char *typed, *meant;
} spellings[] = {
	{ "", "devices = all\ngid = all\ncpus = auto\npeers = any\npkeys = any" },
	{ "", "max_bandwidth = 100 Tbit/s\nmax_message_rate = 10000000000/s" },
	{ "devices = ANY\nGid = Auto\ncpus = all", "devices = all\ngid = auto\ncpus = any" },
	{ "devices = rxe0 mlx5_0:02,\n  mlx5_0:1, RXE0", "devices = rxe0, mlx5_0:2, mlx5_0:1" },
	{ "gid = 3, 5-6, FD00:0::/8, 192.0.2.1", "gid = 3, 5-6, fd00::/8, 192.0.2.1" },
	{ "cpus = 0-3,010,4-4", "cpus = 0-3, 10, 4" },
	{ "peers =\n\tfd00::/8\n\t::1 # c\n\tfd00::\n  cpus: 1", "peers = fd00::/8, ::1, fd00::" },
	{ "peers = ::ffff:192.0.2.0/120, 192.0.2.7/32", "peers = 192.0.2.0/24, 192.0.2.7" },
	{ "peers = 0.0.0.0/0, ::/0", "peers = 0.0.0.0/0, ::/0" },
	{ "pkeys = 0xFFFF, 0x8001, 0x1", "pkeys = 0x7fff, 0x0001" },
	{ "traffic_classes = 0x60, 255", "traffic_classes = 96, 255" },
	{ "", "ports = any" },
	{ "Ports = NONE", "ports = none" },
	{ "ports = 80, 443,445,4420", "ports = 80, 443, 445, 4420" },
	{ "ports = *", "ports = any" },
	{ "ports = 4420 7000-7099,\n  04420, 1-65535", "ports = 4420, 7000-7099, 1-65535" },
	{ "ports = 7000 - 7099, 8000 -8001, 9000- 9000", "ports = 7000-7099, 8000-8001, 9000" },
	{ "ports = 7000:7099, 8000..8099", "ports = 7000-7099, 8000-8099" },
	{ "ports = [4420, \"7000-7099\"]", "ports = 4420, 7000-7099" },
	{ "ports = 4420 ; the target", "ports = 4420" },
	{ "max_bandwidth = 10gbit", "max_bandwidth = 10 Gbit/s" },
	{ "max_bandwidth = 10 Gbps", "max_bandwidth = 10 Gbit/s" },
	{ "max_bandwidth = 100 Gb/sec", "max_bandwidth = 100 Gbit/s" },
	{ "max_bandwidth = 2.5 GBIT / S", "max_bandwidth = 2500 Mbit/s" },
	{ "max_bandwidth = 64 kbits per second", "max_bandwidth = 64 kbit/s" },
	{ "max_bandwidth = 1.5gib/s", "max_bandwidth = 1536 MiB/s" },
	{ "max_bandwidth = 8 bit/s", "max_bandwidth = 1 B/s" },
	{ "max_bandwidth = 8 PiB/s", "max_bandwidth = unlimited" },
	{ "max_bandwidth = 10 Gib/s", "max_bandwidth = 1280 MiB/s" },
	{ "max_bandwidth = 8 Mibps", "max_bandwidth = 1 MiB/s" },
	{ "max_bandwidth = 8gibit", "max_bandwidth = 1 GiB/s" },
	{ "max_bandwidth = 8 KiBps", "max_bandwidth = 8 KiB/s" },
	{ "max_qps = Unlimited", "max_qps = unlimited" },
	{ "max_pinned = infinity", "max_pinned = unlimited" },
	{ "max_request_rate = max", "max_request_rate = unlimited" },
	{ "[daemon]\nworker_timeout = 90", "worker_timeout = 90s" },
	{ "[daemon]\nworker_timeout = 2 Minutes", "worker_timeout = 2min" },
	{ "[daemon]\nworker_timeout = infinity", "worker_timeout = never" },
	{ "devices = mlx5_*:1, rxe*, rxe0", "devices = mlx5_*:1, rxe*, rxe0" },
	{ "devices = *", "devices = all" },
	{ "devices = [\"rxe0\", \"rxe1\"]", "devices = rxe0, rxe1" },
	{ "devices = rxe0 ; the fast one", "devices = rxe0" },
	{ "devices = rxe0 ; ConnectX-6", "devices = rxe0" },
	{ "peers = [fd00::1]", "peers = fd00::1" },
	{ "peers = [fd00::]/64,\n  [fd01::/64]", "peers = fd00::/64, fd01::/64" },
	{ "peers = 192.0.2.0/255.255.255.0", "peers = 192.0.2.0/24" },
	{ "peers = 192.0.2.1 ; 192.0.2.2 has gone", "peers = 192.0.2.1" },
	{ "peers = 192.0.2.1 # 192.0.2.2", "peers = 192.0.2.1" },
	{ "max_qps = 4 ; 8", "max_qps = 4" },
	{ "max_message_rate = 100000", "max_message_rate = 100000/s" },
	{ "max_request_rate = 1 / Sec", "max_request_rate = 1/s" },
};

START_TEST(a_value_means_what_it_looks_like_and_reads_back)
{
	_cleanup_(freep) char *again = format_string(
		"%s%s", *spellings[_i].typed == '[' ? "[daemon]\n" : "", spellings[_i].meant);

	expect_printed(spellings[_i].typed, spellings[_i].meant);
	expect_printed(again, spellings[_i].meant);
}
END_TEST

static const struct {
	const char *typed, *advice;
} mistakes[] = {
	{ "max_bandwidth = 10 Gb", "bits or bytes" },
	{ "max_bandwidth = 10G", "bits or bytes" },
	{ "max_bandwidth = 10 GB/s", "bits or bytes" },
	{ "max_bandwidth = 10 gbps", "bits or bytes" },
	{ "max_bandwidth = 1000", "bits or bytes" },
	{ "max_bandwidth = 1 Gbit/min", "write kbit/s" },
	{ "max_bandwidth = 1 000 Mbit/s", "such as 10 Gbit/s" },
	{ "max_bandwidth = 1,000 Mbit/s", "no thousands separator" },
	{ "max_bandwidth = 1.000 Mbit/s", "no thousands separator" },
	{ "max_bandwidth = 7 bit/s", "at least 1 B/s" },
	{ "max_bandwidth = 99999999 Tbit/s", "at most 8 PiB/s" },
	{ "max_bandwidth =", "a number and a unit" },
	{ "max_message_rate = 100k/s", "a whole number" },
	{ "max_message_rate = 60/min", "for each second" },
	{ "max_request_rate = 0/s", "at least 1/s" },
	{ "peers =", "the value is empty" },
	{ "peers = any, 192.0.2.1", "write it alone" },
	{ "peers = 192.0.2.7/24", "write 192.0.2.0/24 for the network, or 192.0.2.7 for the host" },
	{ "peers = 192.0.2.0/33", "addresses or prefixes" },
	{ "peers = 192.0.2", "addresses or prefixes" },
	{ "peers = none", "or write any" },
	{ "devices = mlx5_0:1,2", "NAME:PORT for each port" },
	{ "devices = mlx5_0:0", "from 1 to 255" },
	{ "devices = mlx5_0/1", "NAME:PORT" },
	{ "devices = rxe0, RXE0:1", "overlap" },
	{ "gid = 256", "from 0 to 255" },
	{ "gid = atuo", "all or auto" },
	{ "cpus = 3-1", "ranges" },
	{ "cpus = 1024", "from 0 to 1023" },
	{ "cpus = 0 - 3", "no blanks" },
	{ "cpus = 0xff", "that is a mask" },
	{ "cpus = 00000000,00000003", "that is a mask" },
	{ "max_bandwidth = 10 Gib", "bits or bytes" },
	{ "max_qps = -1", "or write \"unlimited\"" },
	{ "max_qps = none", "or write \"unlimited\"" },
	{ "max_qps = 50%", "digits alone" },
	{ "max_pinned = 100.01%", "from 0% to 100%" },
	{ "max_pinned = 18446744073709551666%", "from 0% to 100%" },
	{ "max_pinned = 12,5%", "after a point" },
	{ "peers = 192.0.2.0/24 ; 198.51.100.0/24", "reads as more of the list" },
	{ "peers = [fd00::1];[fd00::2] ; two", "reads as more of the list" },
	{ "peers = 192.0.2.0/24 ; 198.51.100.1/24", "reads as more of the list" },
	{ "peers = 192.0.2.0  255.255.255.0", "a netmask stands apart" },
	{ "devices = mlx5_0 ; mlx5_1", "reads as more of the list" },
	{ "cpus = 0-3 ;8-11", "reads as more of the list" },
	{ "peers = ::ffff:192.0.2.0/24", "so write 192.0.2.0/24;" },
	{ "gid = ::ffff:c000:207/24", "so write 192.0.2.0/24;" },
	{ "peers = 192.0.2.0/0.0.0.255", "addresses or prefixes" },
	{ "peers = [fd00::1]:4791", "no port or interface" },
	{ "devices = *_0", "with * at its end" },
	{ "devices = mlx5_[01]", "with * at its end" },
	{ "devices = mlx5_*:1, mlx5_0:2", "overlap" },
	{ "pkeys = 8001", "with their 0x" },
	{ "pkeys = 0x8000", "from 0x0001" },
	{ "service_levels = 16", "from 0 to 15" },
	{ "ports = 0", "from 1 to 65535" },
	{ "ports = 65536", "from 1 to 65535" },
	{ "ports = 7099-7000", "rising ranges" },
	{ "ports = 7000-", "ranges" },
	{ "ports = 7000 - 7001 - 7002", "ranges" },
	{ "ports = 4420/tcp", "no address or protocol" },
	{ "ports = 192.0.2.1:4420", "no address or protocol" },
	{ "ports = mlx5_0:1", "that it may listen on" },
	{ "ports = 10,000-10,100", "one port or two" },
	{ "ports = 4420,18,515", "\"18,515\" may be one port or two" },
	{ "ports = none, 4420", "write it alone" },
	{ "ports = 4420 ; 4421", "reads as more of the list" },
};

START_TEST(a_doubtful_value_is_an_error_with_advice)
{
	ck_assert_int_eq(load(mistakes[_i].typed), -EINVAL);
	assert_contains(reason.text, "conf:2: ");
	assert_contains(reason.text, mistakes[_i].advice);
}
END_TEST

static const struct {
	const char *head, *before, *after;
	int most;
} limits[] = {
	{ "[tenant a]\nusers =", " ", "", 4096 },  { "[tenant a]\ngroups =", " ", "", 1024 },
	{ "[tenant a]\ndevices =", " d", "", 64 }, { "[tenant a]\npeers =", " fd00::", "", 256 },
	{ "", "[tenant t", "]\n", 4096 },
};

START_TEST(a_list_has_a_limit)
{
	for (int more = 0; more <= 1; more++) {
		_cleanup_(freep) char *items = NULL;
		size_t size;
		FILE *stream = open_memstream(&items, &size);

		for (int i = 0; i < limits[_i].most + more; i++)
			fprintf(stream, "%s%d%s", limits[_i].before, i, limits[_i].after);
		fclose(stream);
		ck_assert_int_eq(load_file(limits[_i].head, items), more ? -E2BIG : 0);
	}
}
END_TEST

static Vb__Link__Policy *policy_of(const char *keys)
{
	ck_assert_msg(load(keys) == 0, "%s", reason.text);
	return policy_new(config, config_tenant(config, "a"));
}

#define expect_numbers(owner, member, ...)                                     \
	do {                                                                   \
		const uint32_t expected[] = { __VA_ARGS__ };                   \
                                                                               \
		ck_assert_uint_eq((owner)->n_##member, ARRAY_SIZE(expected));  \
		ck_assert_mem_eq((owner)->member, expected, sizeof(expected)); \
	} while (0)

START_TEST(a_worker_is_told_the_view)
{
	_cleanup_(freep) Vb__Link__Policy *policy =
		policy_of("devices = a:2, b, A:1\ngid = 3, fd00::/8, 0\ncpus = 4-6, 0, 5-7");
	const Vb__Link__View *view = policy->view;

	ck_assert_uint_eq(view->n_devices, 2);
	ck_assert_str_eq(view->devices[0]->name, "a");
	expect_numbers(view->devices[0], ports, 2, 1);
	ck_assert_uint_eq(view->devices[1]->n_ports, 0);
	ck_assert_int_eq(view->gids, VB__LINK__VIEW__GIDS__GIDS_LISTED);
	expect_numbers(view, gid_indices, 3, 0);
	ck_assert(view->n_gid_prefixes == 1 && view->gid_prefixes[0]->bits == 8);
	ck_assert_int_eq(view->cpus, VB__LINK__VIEW__CPUS__CPUS_LISTED);
	expect_numbers(view, cpu_list, 4, 5, 6, 0, 7);
}
END_TEST

START_TEST(a_worker_is_told_the_reach)
{
	_cleanup_(freep) Vb__Link__Policy *policy = policy_of(
		"gid = auto\ncpus = any\npeers = 192.0.2.0/24\npkeys = 0x8002\nservice_levels = 3, 0-1");
	const Vb__Link__Reach *reach = policy->reach;

	ck_assert_int_eq(policy->view->gids, VB__LINK__VIEW__GIDS__GIDS_AUTO);
	ck_assert_int_eq(policy->view->cpus, VB__LINK__VIEW__CPUS__CPUS_ANY);
	ck_assert(reach->n_peers == 1 && reach->peers[0]->bits == 120);
	ck_assert_mem_eq(reach->peers[0]->gid.data, "\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2", 16);
	expect_numbers(reach, pkeys, 2);
	expect_numbers(reach, service_levels, 3, 0, 1);
	ck_assert_uint_eq(reach->n_traffic_classes, 0);
}
END_TEST

START_TEST(a_range_of_ports_is_sent_as_its_ends)
{
	_cleanup_(freep) Vb__Link__Policy *policy = policy_of("ports = 1024-65535, 80");
	const Vb__Link__Reach *reach = policy->reach;

	ck_assert_int_eq(reach->ports, VB__LINK__REACH__PORTS__PORTS_LISTED);
	ck_assert_uint_eq(reach->n_port_list, 2);
	ck_assert(reach->port_list[0]->first == 1024 && reach->port_list[0]->last == 65535);
	ck_assert(reach->port_list[1]->first == 80 && reach->port_list[1]->last == 80);
	ck_assert_uint_lt(vb__link__reach__get_packed_size(reach), 32);
}
END_TEST

START_TEST(a_set_of_ports_has_just_its_ranges)
{
	const struct port_range all = { 1, UINT16_MAX };
	const struct item_list *list;
	struct port_range gaps[2];
	struct port_set set = {};

	ck_assert_int_eq(load("ports = 63-64, 128-191, 200, 1000-60000, 65535"), 0);
	list = &config_tenant(config, "a")->ports;
	port_set_add(&set, list);
	for (uint32_t port = 0; port < PORT_COUNT; port++) {
		bool is_listed = false;

		for (size_t i = 0; i < list->count; i++)
			is_listed |= port >= list->items[i].first && port <= list->items[i].last;
		if (port_set_has(&set, port) != is_listed)
			ck_abort_msg("port %u is wrong", port);
	}

	ck_assert_uint_eq(port_set_pick(&set, (struct port_range){ 192, 999 }), 200);
	ck_assert_uint_eq(port_set_pick(&set, (struct port_range){ 201, 999 }), 0);
	ck_assert_uint_eq(port_set_find_gaps(&set, all, gaps, 2), 2);
	ck_assert(gaps[0].first == 201 && gaps[0].last == 999);
	ck_assert(gaps[1].first == 60001 && gaps[1].last == 65534);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("policy");
	TCase *tests = tcase_create("policy");

	tcase_add_checked_fixture(tests, NULL, unload);
	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, a_value_means_what_it_looks_like_and_reads_back, 0,
			    ARRAY_SIZE(spellings));
	tcase_add_loop_test(tests, a_doubtful_value_is_an_error_with_advice, 0,
			    ARRAY_SIZE(mistakes));
	tcase_add_loop_test(tests, a_list_has_a_limit, 0, ARRAY_SIZE(limits));
	tcase_add_test(tests, a_worker_is_told_the_view);
	tcase_add_test(tests, a_worker_is_told_the_reach);
	tcase_add_test(tests, a_range_of_ports_is_sent_as_its_ends);
	tcase_add_test(tests, a_set_of_ports_has_just_its_ranges);
	suite_add_tcase(suite, tests);
	return tap_run(suite);
}
