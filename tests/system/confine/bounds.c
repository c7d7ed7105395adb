/* SPDX-License-Identifier: MIT */
/* The kernel keeps a worker near what it was granted, and the bounds follow a reload. */
#include <errno.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/worker/confine/confine.h"
#include "tests/harness/puppets.h"
#include "tests/harness/traffic.h"
#include "tests/system/confine/glutton.h"

/* With the main thread. */
#define UNCHARGED_THREADS 32

static struct puppet start_glutton(const char *keys)
{
	if (CONFINE_ADMITS_SANITIZER)
		tap_skip("a sanitizer needs threads and address space of its own");
	START_DAEMON(.config = blue_tenant(keys),
		     .program =
			     daemon_with_worker(BUILD_DIRECTORY "/tests/system/confine/glutton"));
	return greeted_puppet();
}

static uint64_t take(const struct puppet *glutton, uint8_t helping)
{
	uint64_t taken;

	ck_assert_int_eq(send(glutton->connection, &helping, 1, 0), 1);
	ck_assert_int_eq(recv(glutton->connection, &taken, sizeof(taken), 0), sizeof(taken));
	return taken;
}

DAEMON_CASE("bounds");

TEST(threads_are_bounded_for_each_worker)
{
	struct puppet first = start_glutton("max_threads = 10"), second = greeted_puppet();

	ck_assert_uint_eq(take(&first, TAKE_THREADS), UNCHARGED_THREADS - 1);
	expect_log("refused a thread");
	ck_assert_int_eq(puppet_charge(&first, VB__RESOURCE__THREADS, 10), 0);
	ck_assert_uint_eq(take(&first, TAKE_THREADS), 10);
	ck_assert_int_eq(puppet_charge(&first, VB__RESOURCE__THREADS, 11), EDQUOT);
	ck_assert_uint_eq(take(&first, TAKE_THREADS), 0);

	/* To report threads as gone makes no room, and the others have their own. */
	ck_assert_int_eq(puppet_charge(&first, VB__RESOURCE__THREADS, 0), 0);
	ck_assert_int_eq(puppet_charge(&first, VB__RESOURCE__THREADS, 10), 0);
	ck_assert_uint_eq(take(&first, TAKE_THREADS), 0);
	ck_assert_uint_eq(take(&second, TAKE_THREADS), UNCHARGED_THREADS - 1);
	puppet_leave(&first);
	puppet_leave(&second);
}

TEST(memory_is_bounded)
{
	struct puppet glutton = start_glutton("max_memory = 256 MiB");
	uint64_t taken;

	ck_assert_uint_lt(take(&glutton, TAKE_MEMORY), 256 * MIB);
	ck_assert_int_eq(puppet_charge(&glutton, VB__RESOURCE__MEMORY, 256 * MIB), 0);
	ck_assert_int_eq(puppet_charge(&glutton, VB__RESOURCE__MEMORY, GIB), EDQUOT);
	taken = take(&glutton, TAKE_MEMORY);
	ck_assert_uint_ge(taken, 256 * MIB);
	ck_assert_uint_lt(taken, GIB + 256 * MIB);
	puppet_leave(&glutton);
}

TEST(a_session_gets_all_that_a_reload_adds_and_keeps_what_it_has)
{
	struct vb_td *td;
	struct pair pair;
	void *data;

	start_daemon(blue_tenant("max_threads = 2\nmax_memory = 16 MiB"));
	pair = PAIR();
	expect_refusal(vb_alloc_td(pair.a->context, &td), EDQUOT, "max_threads");

	reload_with(blue_tenant("max_threads = 66\nmax_memory = 9 GiB"));
	expect_ok(vb_alloc_buffer(pair.a->session, 8 * GIB, 0, &data));
	for (int i = 0; i < 64; i++)
		expect_ok(vb_alloc_td(pair.a->context, &td));

	reload_with(blue_tenant("max_threads = 1\nmax_memory = 1 MiB"));
	expect_refusal(vb_alloc_td(pair.a->context, &td), EDQUOT, "max_threads");
	expect_ok(vb_free_buffer(pair.a->session, data));
	peer_register(pair.a, 0, 1, 0);
	check_traffic(pair);
}

DAEMON_CASE("locked");

/* Root has CAP_IPC_LOCK, which its worker must give up. */
TEST(locked_memory_is_bounded)
{
	struct rlimit limit;
	struct puppet glutton;

	ck_assert_int_eq(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }) < 0)
		tap_skip("the hard limit on locked memory is what binds here; the guest has none");
	if (geteuid() == 0)
		ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	glutton = start_glutton("max_pinned = 32 MiB");

	ck_assert_uint_eq(take(&glutton, TAKE_LOCKED_MEMORY), 8 * MIB);
	ck_assert_int_eq(puppet_charge(&glutton, VB__RESOURCE__PINNED, 32 * MIB), 0);
	ck_assert_uint_eq(take(&glutton, TAKE_LOCKED_MEMORY), 72 * MIB);
	ck_assert_int_eq(puppet_charge(&glutton, VB__RESOURCE__PINNED, 0), 0);
	ck_assert_uint_eq(take(&glutton, TAKE_LOCKED_MEMORY), 8 * MIB);
	puppet_leave(&glutton);
}
