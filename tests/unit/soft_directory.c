/* SPDX-License-Identifier: MIT */
/* The limits of the supervisor's directory of soft ports, and what it keeps for its successor. */
#include <errno.h>

#include "daemon/supervisor/soft/directory.h"
#include "proto/cm.h"
#include "tests/harness/tap.h"

#define EPHEMERAL_PORTS (FABRIC_LAST_EPHEMERAL_PORT - FABRIC_FIRST_EPHEMERAL_PORT + 1)

static struct directory *directory;
static struct binder binders[2];
static uint32_t counts[2];
static struct binding_record slots[EPHEMERAL_PORTS + 1];
static uint32_t n_slots;
static uint8_t wildcard[16];

static int keep(uint32_t slot, const struct binding_record *record)
{
	slots[slot] = *record;
	n_slots = MAX(n_slots, slot + 1);
	return 0;
}

static void set_up(void)
{
	ck_assert_int_eq(directory_new(keep, &directory), 0);
	for (size_t i = 0; i < ARRAY_SIZE(binders); i++)
		binder_init(&binders[i], i + 1, &counts[i]);
}

static void tear_down(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(binders); i++) {
		directory_forget(directory, &binders[i]);
		ck_assert_uint_eq(counts[i], 0);
	}
	directory_free(directory);
}

TEST_CASE("directory", .set_up = set_up, .tear_down = tear_down);

static Vb__Fabric__Place place_at(uint32_t port)
{
	return (Vb__Fabric__Place){ .space = CM_SPACE_TCP,
				    .port = port,
				    .address = { sizeof(wildcard), wildcard } };
}

/* Returns the port. One that does not listen reuses its address. */
static int bind_port(size_t binder, uint64_t identifier, uint32_t port, bool listens)
{
	Vb__Fabric__Place place = place_at(port);
	const Vb__Fabric__Binding request = { .identifier = identifier,
					      .place = &place,
					      .reuses_address = true,
					      .listens = listens };
	Vb__Fabric__Verdict verdict = {};

	return directory_bind(directory, &binders[binder], &request, &verdict) ?: (int)verdict.port;
}

/* Returns the listener's session. */
static int locate(uint32_t port)
{
	const Vb__Fabric__Place place = place_at(port);
	Vb__Fabric__Verdict verdict = {};

	return directory_locate(directory, &place, &verdict) ?: (int)verdict.session;
}

TEST(a_tenant_leaves_ephemeral_ports_for_the_others)
{
	uint32_t bound = 0;

	while (bind_port(0, bound + 1, 0, false) > 0)
		bound++;
	ck_assert_uint_eq(bound, FABRIC_BINDINGS_PER_TENANT);
	ck_assert_int_eq(bind_port(0, bound + 1, 1, false), -ENOSPC);

	while (bind_port(1, bound + 1, 0, false) > 0)
		bound++;
	ck_assert_uint_eq(bound, EPHEMERAL_PORTS);
	ck_assert_int_eq(bind_port(1, bound + 1, 0, false), -EADDRNOTAVAIL);
	directory_unbind(directory, &binders[0], 7);
	ck_assert_int_eq(bind_port(1, bound + 1, 0, false), FABRIC_FIRST_EPHEMERAL_PORT + 6);
	ck_assert_uint_eq(n_slots, EPHEMERAL_PORTS);
}

TEST(only_so_many_share_a_port)
{
	for (uint32_t i = 1; i <= FABRIC_BINDINGS_PER_NUMBER; i++)
		ck_assert_int_eq(bind_port(0, i, 5000, false), 5000);
	ck_assert_int_eq(bind_port(1, 1, 5000, false), -ENOBUFS);
	directory_unbind(directory, &binders[0], 0);
	ck_assert_int_eq(bind_port(1, 1, 5000, true), 5000);
}

TEST(a_request_that_is_served_again_takes_no_second_port)
{
	const int port = bind_port(0, 1, 0, false);

	ck_assert_int_eq(bind_port(0, 1, 0, false), port);
	ck_assert_uint_eq(counts[0], 1);
}

TEST(a_session_cannot_unbind_anothers_port)
{
	ck_assert_int_eq(bind_port(0, 1, 5000, true), 5000);
	directory_unbind(directory, &binders[1], 1);
	directory_unbind(directory, &binders[1], 0);
	ck_assert_int_eq(locate(5000), 1);
}

TEST_LOOP(a_place_that_makes_no_sense_is_a_violation, 0, 3)
{
	Vb__Fabric__Place place = place_at(_i == 0 ? UINT16_MAX + 1 : 1);
	const Vb__Fabric__Binding request = { .identifier = 1, .place = &place };
	Vb__Fabric__Verdict verdict = {};

	place.space += _i == 1;
	place.address.len -= _i == 2;
	ck_assert_int_eq(directory_bind(directory, &binders[0], &request, &verdict), -EBADMSG);
	ck_assert_int_eq(directory_locate(directory, &place, &verdict), -EBADMSG);
}

TEST(the_next_supervisor_has_the_ports_of_the_sessions_that_are_left)
{
	ck_assert_int_eq(bind_port(1, 1, 5000, true), 5000);
	ck_assert_int_eq(bind_port(0, 1, 5001, true), 5001);
	ck_assert_int_eq(bind_port(0, 2, 5002, false), 5002);
	ck_assert_int_eq(bind_port(0, 2, 5002, true), 5002);
	directory_unbind(directory, &binders[0], 1);

	tear_down();
	set_up();
	for (uint32_t i = 0; i < n_slots; i++)
		ck_assert_int_eq(directory_recall(directory,
						  slots[i].session == 1 ? &binders[0] : NULL,
						  &slots[i]),
				 0);
	ck_assert_int_eq(locate(5000), -ECONNREFUSED);
	ck_assert_int_eq(locate(5001), -ECONNREFUSED);
	ck_assert_int_eq(locate(5002), 1);

	ck_assert_int_eq(bind_port(1, 1, 6000, true), 6000);
	ck_assert_int_eq(bind_port(1, 2, 6001, true), 6001);
	ck_assert_uint_eq(n_slots, 3);
	ck_assert_uint_eq(slots[2].port, 5002);
}
