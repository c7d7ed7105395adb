/* SPDX-License-Identifier: MIT */
/* The model catches a worker that lets a bad SGE through, though the client cannot tell. */
#include "tests/harness/complaints.h"
#include "tests/harness/fixture.h"
#include "tests/harness/traffic.h"

static void write_one_byte_too_far(const char *daemon)
{
	struct pair p;

	START_DAEMON(.program = daemon);
	p = PAIR(.device = "mlx5_0");
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, mr_sge(peer_register(p.a, 0, 100, 0), p.a->data, 101));
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
}

DAEMON_CASE("planted");

TEST(the_real_worker_stops_the_sge)
{
	write_one_byte_too_far(NULL);
	expect_no_complaint();
}

TEST(a_lax_worker_is_caught)
{
	write_one_byte_too_far(BUILD_DIRECTORY "/tests/connectx/verbsd");
	expect_complaint("SGE of 101 bytes");
}
