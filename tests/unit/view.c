/* SPDX-License-Identifier: MIT */
/* Views of ports and GID tables that no device here has, and the kernel's lists of CPUs. */
#include "daemon/worker/policy/view.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/device/gid.h"
#include "daemon/worker/policy/cpus.h"
#include "tests/harness/gid.h"
#include "tests/harness/tap.h"

#define PORTS 4
#define END (-1)

static Vb__Link__View view = VB__LINK__VIEW__INIT;

static void give_device(const char *name, const uint32_t *ports, size_t n_ports)
{
	static Vb__Link__DeviceView device = VB__LINK__DEVICE_VIEW__INIT, *list = &device;

	device.name = (char *)name;
	device.ports = (uint32_t *)ports;
	device.n_ports = n_ports;
	view.devices = &list;
	view.n_devices = 1;
}

static void reset_view(void)
{
	vb__link__view__init(&view);
}

START_TEST(without_a_list_every_device_and_port_is_shown)
{
	struct port_map map;

	ck_assert(view_has_device(&view, "mlx5_0"));
	view_map_ports(&view, "mlx5_0", UINT8_MAX, &map);
	ck_assert_uint_eq(map.count, UINT8_MAX);
	for (uint32_t port = 1; port <= UINT8_MAX; port++)
		ck_assert_uint_eq(port_map_shown(&map, port), port);
}

START_TEST(a_name_matches_whole_in_any_letter_case)
{
	struct port_map map;

	give_device("MLX5_1", NULL, 0);
	ck_assert(view_has_device(&view, "mlx5_1"));
	ck_assert(!view_has_device(&view, "mlx5_10"));
	ck_assert(!view_has_device(&view, "mlx5_"));
	view_map_ports(&view, "mlx5_10", PORTS, &map);
	ck_assert_uint_eq(map.count, 0);
}

static const struct {
	size_t n_listed;
	uint32_t listed[PORTS];
	uint8_t count, own[PORTS];
} port_lists[] = {
	{ 0, {}, 4, { 1, 2, 3, 4 } },
	{ 1, { 2 }, 1, { 2 } },
	{ 2, { 4, 2 }, 2, { 4, 2 } },
	{ 3, { 3, 3, 1 }, 2, { 3, 1 } },
	{ 4, { 0, PORTS + 1, 256 + 1, PORTS }, 1, { PORTS } },
	{ 1, { PORTS + 1 }, 0, {} },
};

START_TEST(ports_are_renumbered_in_the_order_of_the_list)
{
	uint8_t shown[PORTS + 2] = {};
	struct port_map map;

	give_device("mlx5_0", port_lists[_i].listed, port_lists[_i].n_listed);
	view_map_ports(&view, "mlx5_0", PORTS, &map);
	ck_assert_uint_eq(map.count, port_lists[_i].count);
	for (uint8_t i = 0; i < map.count; i++) {
		ck_assert_uint_eq(map.own[i], port_lists[_i].own[i]);
		shown[map.own[i]] = i + 1;
	}
	for (uint32_t own = 0; own < ARRAY_SIZE(shown); own++)
		ck_assert_uint_eq(port_map_shown(&map, own), shown[own]);
}

#define IB IBV_GID_TYPE_IB
#define V1 IBV_GID_TYPE_ROCE_V1
#define V2 IBV_GID_TYPE_ROCE_V2
#define SLOTS 8

/* A table's slots. One without an address is empty. */
struct slot {
	const char *address;
	enum ibv_gid_type type;
};

static const struct slot infiniband[SLOTS] = { { "fe80::2:c903:0:1", IB },
					       { "2001:db8::2:c903:0:2", IB } };
static const struct slot routable_at_3[SLOTS] = {
	{ "fe80::1", V1 }, { "fe80::1", V2 }, { "192.0.2.1", V1 }, { "192.0.2.1", V2 }
};
static const struct slot routable_at_5[SLOTS] = { { "fe80::1", V1 },	 { "fe80::1", V2 },
						  { "169.254.0.1", V1 }, { "169.254.0.1", V2 },
						  { "192.0.2.1", V1 },	 { "192.0.2.1", V2 } };
static const struct slot two_networks[SLOTS] = { [1] = { "fe80::1", V2 },
						 [2] = { "2001:db8::1", V2 },
						 [5] = { "192.0.2.1", V2 },
						 [7] = { "198.51.100.1", V2 } };
static const struct slot only_ipv6[SLOTS] = {
	{ "fe80::1", V1 }, { "fe80::1", V2 }, { "2001:db8::1", V1 }, { "2001:db8::1", V2 }
};
static const struct slot only_v1[SLOTS] = { { "fe80::1", V1 }, { "192.0.2.1", V1 } };
static const struct slot empty[SLOTS];

#define ALL VB__LINK__VIEW__GIDS__GIDS_ALL
#define AUTO VB__LINK__VIEW__GIDS__GIDS_AUTO
#define LISTED VB__LINK__VIEW__GIDS__GIDS_LISTED

static const struct selection {
	const struct slot *table;
	Vb__Link__View__Gids gids;
	int own[SLOTS]; /* What is shown, up to END. */
	size_t n_indices;
	uint32_t indices[3];
	const char *prefix;
	uint32_t bits;
} selections[] = {
	{ two_networks, ALL, { 1, 2, 5, 7, END } },
	{ infiniband, AUTO, { 0, END } },
	{ routable_at_3, AUTO, { 3, END } },
	{ routable_at_5, AUTO, { 5, END } },
	{ two_networks, AUTO, { 5, END } },
	{ only_ipv6, AUTO, { 3, END } },
	{ only_v1, AUTO, { 1, END } },
	{ empty, AUTO, { END } },
	{ infiniband, LISTED, { 1, END }, 1, { 1 } },
	{ routable_at_5, LISTED, { 5, 0, 4, END }, 3, { 4, 5, 0 } },
	{ two_networks, LISTED, { END }, 2, { 0, 256 + 1 } },
	{ routable_at_3, LISTED, { 3, 2, END }, .prefix = "192.0.2.0", 96 + 24 },
	{ routable_at_5, LISTED, { 5, 4, END }, .prefix = "192.0.2.0", 96 + 24 },
	{ two_networks, LISTED, { 7, 1, END }, 2, { 1, 7 }, "198.51.100.1", 128 },
	{ two_networks, LISTED, { 2, END }, .prefix = "2001:db8::", 32 },
};

static int read_table(const struct slot *table, struct ibv_gid_entry *entries)
{
	int count = 0;

	for (uint32_t i = 0; i < SLOTS; i++)
		if (table[i].address)
			entries[count++] = (struct ibv_gid_entry){ gid_from_text(table[i].address),
								   i, 1, table[i].type };
	return count;
}

START_TEST(the_best_gid_is_shown_first)
{
	const struct selection *selection = &selections[_i];
	union ibv_gid gid = gid_from_text(selection->prefix ? selection->prefix : "::");
	Vb__Link__Prefix prefix = { .gid = { sizeof(gid), gid.raw }, .bits = selection->bits };
	struct ibv_gid_entry entries[SLOTS];
	int count;

	view.gids = selection->gids;
	view.gid_indices = (uint32_t *)selection->indices;
	view.n_gid_indices = selection->n_indices;
	view.gid_prefixes = &(Vb__Link__Prefix *){ &prefix };
	view.n_gid_prefixes = selection->prefix != NULL;

	count = view_select_gids(&view, entries, read_table(selection->table, entries));
	for (int i = 0; i < count; i++) {
		ck_assert_int_eq(entries[i].gid_index, selection->own[i]);
		ck_assert_int_eq(view_gid_index(&view, entries, i),
				 selection->gids == ALL ? selection->own[i] : i);
	}
	ck_assert_int_eq(selection->own[count], END);
}

static const uint32_t table_sizes[] = { 1, 64, 65, 256 };
static uint32_t table_size;

/* As the kernel does, it refuses to give a part. */
static ssize_t query_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t room,
			   uint32_t flags)
{
	(void)context;
	if (flags || room < table_size)
		return -EINVAL;
	for (uint32_t i = 0; i < table_size; i++)
		entries[i] = (struct ibv_gid_entry){ .gid_index = i, .port_num = 1 };
	return table_size;
}

START_TEST(a_table_of_any_size_is_read_whole)
{
	const struct device_ops ops = { .query_gid_table = query_table };
	struct ibv_gid_entry *entries;

	table_size = table_sizes[_i];
	ck_assert_int_eq(gid_table_read(&(struct device){ .ops = &ops }, 1, &entries), table_size);
	ck_assert_uint_eq(entries[table_size - 1].gid_index, table_size - 1);
	free(entries);
}

START_TEST(a_prefix_of_any_length_ends_at_its_last_bit)
{
	union ibv_gid base = gid_from_text("2001:db8:a5a5:5a5a:ffff:0:1234:5678");
	Vb__Link__Prefix prefix = { .gid = { sizeof(base), base.raw } }, *list = &prefix;

	for (prefix.bits = 0; prefix.bits <= 128; prefix.bits++) {
		for (uint32_t bit = 0; bit < 128; bit++) {
			union ibv_gid gid = base;

			gid.raw[bit / 8] ^= 0x80 >> bit % 8;
			if (prefixes_contain(&list, 1, &gid) != (bit >= prefix.bits))
				ck_abort_msg("/%u misjudges bit %u", prefix.bits, bit);
		}
	}

	/* A malformed one holds nothing. */
	prefix.bits = 129;
	ck_assert(!prefixes_contain(&list, 1, &base));
	prefix.bits = prefix.gid.len = 8;
	ck_assert(!prefixes_contain(&list, 1, &base));
}

static const struct {
	const char *text;
	int cpus[7]; /* Up to END. */
} cpu_lists[] = {
	{ "\n", { END } }, /* A node with only memory. */
	{ "0\n", { 0, END } },
	{ "0-3,8\n", { 0, 1, 2, 3, 8, END } },
	{ "1,63-65,127-128", { 1, 63, 64, 65, 127, 128, END } },
	{ "1022-18446744073709551615\n", { 1022, 1023, END } },
};

START_TEST(a_list_of_cpus_is_read)
{
	cpu_set_t set, expected;

	CPU_ZERO(&expected);
	for (const int *cpu = cpu_lists[_i].cpus; *cpu != END; cpu++)
		CPU_SET(*cpu, &expected);
	ck_assert(cpus_parse(cpu_lists[_i].text, &set));
	ck_assert(CPU_EQUAL(&set, &expected));
}

START_TEST(other_text_is_no_list_of_cpus)
{
	static const char *const texts[] = { "all", "-1", "0,,1", "0 1", "0-3:2/4", "1-2-3" };
	cpu_set_t set;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		ck_assert_msg(!cpus_parse(texts[i], &set), "\"%s\" was accepted", texts[i]);
}

int main(void)
{
	Suite *suite = suite_create("view");
	TCase *tcase = tcase_create("view");

	tcase_add_checked_fixture(tcase, reset_view, NULL);
	tcase_add_test(tcase, without_a_list_every_device_and_port_is_shown);
	tcase_add_test(tcase, a_name_matches_whole_in_any_letter_case);
	tcase_add_loop_test(tcase, ports_are_renumbered_in_the_order_of_the_list, 0,
			    ARRAY_SIZE(port_lists));
	tcase_add_loop_test(tcase, the_best_gid_is_shown_first, 0, ARRAY_SIZE(selections));
	tcase_add_loop_test(tcase, a_table_of_any_size_is_read_whole, 0, ARRAY_SIZE(table_sizes));
	tcase_add_test(tcase, a_prefix_of_any_length_ends_at_its_last_bit);
	tcase_add_loop_test(tcase, a_list_of_cpus_is_read, 0, ARRAY_SIZE(cpu_lists));
	tcase_add_test(tcase, other_text_is_no_list_of_cpus);
	suite_add_tcase(suite, tcase);
	return tap_run(suite);
}
