/* SPDX-License-Identifier: MIT */
/* Between an upgrade of the packages and the restart, an old supervisor starts new workers. */
#include <fcntl.h>

#include "tests/harness/fixture.h"
#include "tests/harness/gid.h"
#include "tests/harness/raw.h"
#include "tests/harness/traffic.h"

#define UNTIL_RESTART "until it is restarted"

static void start(void)
{
	START_DAEMON(.soft = true, .program = BUILD_DIRECTORY "/daemon/verbsd-outdated");
	setenv("VERBSD_TEST_DEVICE", "soft0", 1);
}

DAEMON_CASE("outdated", .set_up = start, .tear_down = await_release);

TEST(an_event_channel_is_refused)
{
	const Vb__Request request = raw_request(RAW_MESSAGE(CreateCmChannel, create_cm_channel));
	struct raw raw = raw_open(verbsd->socket);
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
	raw_send(&raw, &request, ends, 2);
	ck_assert_int_eq(raw_receive(&raw), RAW_REFUSED);
	assert_contains(raw.reason, UNTIL_RESTART);
	close(ends[0]);
	close(ends[1]);
	raw_close(&raw);
}

TEST(multicast_does_not_cost_a_session_its_fabric)
{
	const union ibv_gid group = gid_from_text("239.1.2.3");
	const struct pair pair = pair_connect(PEER(.type = IBV_QPT_UD), PEER(.type = IBV_QPT_UD));

	expect_refusal(vb_attach_mcast(pair.a->qp, &group, 0), EAGAIN, UNTIL_RESTART);
	send_to_group(pair.a, &group, 1);
	/* The first datagram from another session needs the fabric of both. */
	check_send(pair.b, 64);
}
