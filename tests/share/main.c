/* SPDX-License-Identifier: MIT */
/*
 * vb_share_memory() and vb_fork():
 *
 *     [CK_RUN_CASE=places] share [rxe0]
 */
#include <signal.h>
#include <verbsd/admin.h>

#include "tests/harness/daemon.h"
#include "tests/harness/ledger.h"
#include "tests/harness/scratch.h"
#include "tests/share/suite.h"

#define TIMEOUT_SECONDS 120

static const struct {
	const char *name;
	void (*add_tests)(TCase *tcase);
} cases[] = {
	{ "places", add_place_tests },
	{ "ranges", add_range_tests },
	{ "refusals", add_refusal_tests },
	{ "threads", add_thread_tests },
	{ "fork", add_fork_tests },
	{ "limits", add_limit_tests },
	{ "namespaces", add_namespace_tests },
};

static bool soft;
static struct test_daemon *own_daemon;

static struct test_daemon *start_daemon(const char *tenant)
{
	_cleanup_(freep) char *config =
		format_string("[tenant suite]\nusers = %u\n%s\n", geteuid(), tenant);
	const struct test_daemon_options options = { .config = config, .soft = soft };
	struct test_daemon *daemon;

	if (test_daemon_start(&options, &daemon) < 0)
		exit(EXIT_FAILURE);
	setenv("VERBSD_SOCKET", daemon->socket, 1);
	return daemon;
}

void use_own_daemon(const char *tenant)
{
	own_daemon = start_daemon(tenant);
}

uint64_t in_use(enum vb_quota quota)
{
	return ledger_read(own_daemon).of[quota];
}

pid_t find_worker(void)
{
	struct vb_session_info **sessions;
	struct vb_admin *admin;
	pid_t pid;

	expect_ok(vb_admin_connect(own_daemon->admin_socket, &admin));
	ck_assert_int_eq(vb_admin_list_sessions(admin, &sessions), 1);
	pid = sessions[0]->worker_pid;
	vb_admin_free_sessions(sessions);
	vb_admin_disconnect(admin);
	ck_assert_int_gt(pid, 0);
	return pid;
}

void kill_worker(void)
{
	own_daemon->workers_may_die = true;
	ck_assert_int_eq(kill(find_worker(), SIGKILL), 0);
}

struct vb_mr *share_mr(struct peer *peer, void *address, size_t length)
{
	struct vb_mr *mr;

	expect_ok(vb_share_memory(peer->session, address, length));
	expect_ok(vb_reg_mr(peer->pd, address, length, ACCESS_ALL, &mr));
	return mr;
}

void unshare_mr(struct peer *peer, struct vb_mr *mr)
{
	void *address = vb_mr_addr(mr);
	const size_t length = vb_mr_length(mr);

	expect_ok(vb_dereg_mr(mr));
	expect_ok(vb_unshare_memory(peer->session, address, length));
}

void check_write(struct peer *peer, struct vb_mr *mr, uint32_t seed)
{
	const size_t length = MIN(vb_mr_length(mr), peer->remote->size);
	struct ibv_sge sge = peer_sge(peer->remote, 0, length);
	struct ibv_send_wr wr = peer_wr(peer->remote, seed, IBV_WR_RDMA_WRITE, &sge);

	pattern_fill(peer->remote->data, length, seed);
	wr_set_target(&wr, mr, vb_mr_addr(mr));
	post_wr(peer->remote, wr);
	expect_success(peer->remote->send_cq, seed);
	expect_pattern(vb_mr_addr(mr), length, seed);
}

static void teardown(void)
{
	peers_close();
	if (own_daemon)
		ck_assert_int_eq(test_daemon_stop(TAKE_PTR(own_daemon)), 0);
}

int main(int argc, char **argv)
{
	static struct test_daemon *daemon;
	Suite *suite = suite_create("share");

	soft = argc < 2;
	setenv("VERBSD_TEST_DEVICE", soft ? "soft0" : argv[1], 1);
	daemon = start_daemon("");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		TCase *tcase = tap_case(cases[i].name, TIMEOUT_SECONDS, NULL, teardown);

		cases[i].add_tests(tcase);
		suite_add_tcase(suite, tcase);
	}
	tap_run_suite(suite);
	tap_report(test_daemon_stop(daemon) == 0, "the daemon and its workers end cleanly");
	return tap_finish();
}
