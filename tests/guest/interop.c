/* SPDX-License-Identifier: MIT */
/* interop PLAIN-PEER UID: a client with no device access moves data with plain libibverbs. */
#include "tests/guest/interop.h"

#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/harness/traffic.h"

static const char *plain_peer;
static uid_t client_id;

/* Returns a socket that is its standard input. */
static int start_plain_peer(void)
{
	int sockets[2];
	pid_t pid;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
	pid = fork();
	ck_assert_int_ge(pid, 0);
	if (pid == 0) {
		dup2(sockets[1], STDIN_FILENO);
		execl(plain_peer, plain_peer, NULL);
		err(EXIT_FAILURE, "cannot run %s", plain_peer);
	}
	close(sockets[1]);
	return sockets[0];
}

static void drop_privileges(void)
{
	ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }), 0);
	ck_assert(setgroups(0, NULL) == 0 && setgid(client_id) == 0 && setuid(client_id) == 0);
	ck_assert(open("/dev/infiniband/uverbs0", O_RDWR | O_CLOEXEC) < 0 && errno == EACCES);
}

static void swap(int socket, const void *mine, void *theirs, ssize_t size)
{
	ck_assert_int_eq(write(socket, mine, size), size);
	ck_assert_int_eq(read(socket, theirs, size), size);
}

/* With a plain PD, and with a thread domain and an on-demand MR. */
START_TEST(data_moves_both_ways)
{
	const int socket = start_plain_peer();
	struct card mine, theirs;
	struct peer *peer;
	int status;
	char byte = 0;

	drop_privileges();
	peer = PEER(.device = "rxe0", .size = part_offset(PART_COUNT), .thread_domain = _i,
		    .more_access = _i ? IBV_ACCESS_ON_DEMAND : 0);
	pattern_fill(peer->data, PART_SIZE, CLIENT_SEED);
	mine = (struct card){ .address = (uintptr_t)peer->data, .rkey = vb_mr_rkey(peer->mr) };
	expect_ok(vb_qp_endpoint(peer->qp, &mine.endpoint));
	swap(socket, &mine, &theirs, sizeof(mine));
	expect_ok(vb_connect_qp(peer->qp, &theirs.endpoint));
	post_recv(peer, 1, part_offset(RECEIVED), PART_SIZE);
	swap(socket, &byte, &byte, 1);

	for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
		struct ibv_sge local = peer_sge(peer, part_offset(step->local), PART_SIZE);

		post_wr(peer, step_wr(step, &local, &theirs));
		expect_success(peer->send_cq, 0);
	}
	expect_success(peer->recv_cq, 1);
	for (enum part part = WRITTEN; part < PART_COUNT; part++)
		expect_pattern(peer->data + part_offset(part), PART_SIZE, PLAIN_SEED);

	close(socket);
	ck_assert(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create("interop");
	TCase *tcase = tcase_create("plain libibverbs");

	if (argc != 3)
		errx(2, "usage: interop PLAIN-PEER UID");
	plain_peer = argv[1];
	client_id = (uid_t)strtoul(argv[2], NULL, 10);

	tcase_set_timeout(tcase, 120);
	tcase_add_checked_fixture(tcase, NULL, peers_close);
	tcase_add_loop_test(tcase, data_moves_both_ways, 0, 2);
	suite_add_tcase(suite, tcase);
	return tap_run(suite);
}
