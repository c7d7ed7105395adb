/* SPDX-License-Identifier: MIT */
/* The soft connection manager, against a worker that the test plays, and which is wrong or dies. */
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/device/soft/cm_packet.h"
#include "proto/fabric.h"
#include "proto/frame.h"
#include "tests/unit/soft_cm_rig.h"

#define SESSION_OF(place) ((place) + 1)

CM_CASE("peers");

static const Vb__Fabric__FromFabric *hear(struct frame *frame, unsigned int body)
{
	const Vb__Fabric__FromFabric *message;

	ck_assert_int_eq(
		frame_receive(rig_spare_port, &vb__fabric__from_fabric__descriptor, frame, 0), 0);
	message = frame->message;
	ck_assert_uint_eq(message->body_case, body);
	return message;
}

/* Returns the line, or -1 if there is no such session. */
static int call(uint64_t session)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Line body = VB__FABRIC__LINE__INIT;
	_cleanup_(frame_clear) struct frame frame = {};

	body.session = session;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_CALL;
	request.call = &body;
	ck_assert_int_eq(frame_send(rig_spare_port, &request, NULL, 0, 0), 0);
	if (hear(&frame, VB__FABRIC__FROM_FABRIC__BODY_CALLED)->called->is_gone)
		return -1;
	ck_assert_uint_eq(frame.n_fds, 1);
	return take_fd(&frame.fds[0]);
}

static void say(int line, struct soft_cm_packet packet)
{
	packet.device = packet.device ?: soft_guid("soft0");
	ck_assert_int_eq(send(line, &packet, sizeof(packet), MSG_NOSIGNAL), sizeof(packet));
}

static struct soft_cm_packet expect_step(int line, enum soft_cm_step step)
{
	struct soft_cm_packet packet;

	ck_assert_int_eq(recv(line, &packet, sizeof(packet), 0), sizeof(packet));
	ck_assert_uint_eq(packet.step, step);
	return packet;
}

static void expect_hang_up(int line)
{
	ck_assert_int_le(recv(line, &(char){ 0 }, 1, 0), 0);
}

static struct soft_cm_packet request_for(struct id listener, uint32_t connection)
{
	const struct soft_cm_ip_header header = {
		.ip_version = 4 << 4,
		.source = { [12] = 127, 0, 0, 1 },
		.destination = { [12] = 127, 0, 0, 1 },
	};
	struct soft_cm_packet request = {
		.connection = connection,
		.step = SOFT_CM_REQUEST,
		.service_id = CM_SPACE_TCP << 16 | PORT,
		.listener = listener.number,
		.qp_type = IBV_QPT_RC,
		.gid_index = RIG_GID_IPV4,
		.mtu = IBV_MTU_1024,
	};

	memcpy(request.private_data, &header, sizeof(header));
	return request;
}

static struct id connect_by_hand(int line, struct id listener, uint32_t connection)
{
	struct id passive;

	say(line, request_for(listener, connection));
	passive = id_take_request(listener, NULL);
	DONE(passive, accept, PARAMETERS(), passive.owner);
	expect_step(line, SOFT_CM_RESPONSE);
	say(line, (struct soft_cm_packet){ .connection = connection, .step = SOFT_CM_READY });
	EXPECT(passive, ESTABLISHED, 0);
	return passive;
}

#define AT_OFFSET(member) offsetof(struct soft_cm_packet, member)
#define IN_HEADER(member) (AT_OFFSET(private_data) + offsetof(struct soft_cm_ip_header, member))

static const struct spoiled {
	size_t offset;
	uint8_t value, reason;
} spoiled_requests[] = {
	{ AT_OFFSET(device) + 3, 0, CM_REJECT_NO_LISTENER },
	{ AT_OFFSET(listener) + 1, 9, CM_REJECT_NO_LISTENER },
	{ AT_OFFSET(service_id) + 4, 9, CM_REJECT_NO_LISTENER },
	{ AT_OFFSET(qp_type), IBV_QPT_UD, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(gid_index), 2, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(gid_index), 1, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(mtu), 0, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(mtu), IBV_MTU_4096 + 1, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(service_level), 16, CM_REJECT_BY_PROGRAM },
	{ AT_OFFSET(packet_lifetime), 31, CM_REJECT_BY_PROGRAM },
	{ IN_HEADER(version), 1, CM_REJECT_BY_PROGRAM },
	{ IN_HEADER(ip_version), 5 << 4, CM_REJECT_BY_PROGRAM },
	/* It is not from this machine, and not for the listener's address. */
	{ IN_HEADER(source) + 12, 240, CM_REJECT_BY_PROGRAM },
	{ IN_HEADER(destination) + 15, 2, CM_REJECT_BY_PROGRAM },
};

TEST(wrong_requests_are_rejected_unseen)
{
	const struct id listener = id_listen(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	const int line = call(SESSION_OF(SAME_SESSION));

	for (size_t i = 0; i < ARRAY_SIZE(spoiled_requests); i++) {
		struct soft_cm_packet request = request_for(listener, 1);

		request.device = soft_guid("soft0");
		((uint8_t *)&request)[spoiled_requests[i].offset] = spoiled_requests[i].value;
		say(line, request);
		ck_assert_uint_eq(expect_step(line, SOFT_CM_REJECT).reason,
				  spoiled_requests[i].reason);
		expect_no_events();
	}
	connect_by_hand(line, listener, 1);
}

TEST_LOOP(nonsense_ends_only_its_own_line, 0, 5)
{
	const struct connection c = connection_make(OTHER_SESSION);
	const int line = call(SESSION_OF(OTHER_SESSION));
	const struct id passive = connect_by_hand(line, c.listener, 1);
	static const uint8_t bytes[sizeof(struct soft_cm_packet) + 1];

	if (_i < 2)
		ck_assert_int_gt(send(line, bytes, sizeof(bytes) - (_i ? 2 : 0), 0), 0);
	else if (_i == 2)
		say(line, (struct soft_cm_packet){ .step = SOFT_CM_DISCONNECTED + 1 });
	else if (_i == 3)
		say(line, request_for(c.listener, 1));
	else
		ck_assert_int_ge(call(SESSION_OF(OTHER_SESSION)), 0);
	expect_hang_up(line);
	EXPECT(passive, DISCONNECTED, 0);
	expect_no_events();

	DONE(c.active, disconnect);
	EXPECT(c.passive, DISCONNECTED, 0);
}

TEST(a_peer_cannot_end_anothers_connection)
{
	const struct connection c = connection_make(OTHER_SESSION);
	const int line = call(SESSION_OF(OTHER_SESSION));
	struct soft_cm_packet packet = { .connection = c.active.number, .step = SOFT_CM_REJECT };

	say(line, packet);
	packet.step = SOFT_CM_DISCONNECT;
	say(line, packet);
	expect_step(line, SOFT_CM_DISCONNECTED);
	expect_no_events();
}

/* Whatever it then does must not trip the manager: each event can come only once. */
TEST(any_steps_in_any_order_are_survived)
{
	const struct id listener = id_listen(SAME_SESSION, CM_SPACE_TCP, "0.0.0.0");
	const int line = call(SESSION_OF(SAME_SESSION));
	const unsigned int steps = SOFT_CM_DISCONNECTED;
	struct soft_cm_packet answer;
	struct cm_event event;

	for (uint32_t i = 0; i < steps * steps * steps; i++) {
		unsigned int seen = 0;
		struct id passive;

		say(line, request_for(listener, i));
		passive = id_take_request(listener, NULL);
		DONE(passive, accept, PARAMETERS(), passive.owner);
		for (uint32_t rest = i, n = 0; n < 3; n++, rest /= steps)
			say(line,
			    (struct soft_cm_packet){ .connection = i, .step = 1 + rest % steps });
		say(line, (struct soft_cm_packet){ .connection = UINT32_MAX,
						   .step = SOFT_CM_DISCONNECT });
		do
			ck_assert_int_gt(recv(line, &answer, sizeof(answer), 0), 0);
		while (answer.connection != UINT32_MAX);

		while (listener.cm->ops->take_event(listener.cm, &event) == 0) {
			ck_assert_uint_eq(seen & 1U << event.type, 0);
			seen |= 1U << event.type;
		}
		DONE(passive, destroy_id);
	}
}

TEST(a_peer_that_never_reads_is_cut_off)
{
	const struct id listener = id_listen(SAME_SESSION, CM_SPACE_TCP, "0.0.0.0");
	const int line = call(SESSION_OF(SAME_SESSION));
	const struct id passive = connect_by_hand(line, listener, 1);
	const struct soft_cm_packet packet = { .connection = 2, .step = SOFT_CM_DISCONNECT };
	uint32_t count = 0;

	while (send(line, &packet, sizeof(packet), MSG_NOSIGNAL) > 0)
		count++;
	ck_assert_uint_ge(count, 2 * FABRIC_BINDINGS_PER_TENANT);
	EXPECT(passive, DISCONNECTED, 0);
}

TEST(a_hang_up_ends_each_connection_as_far_as_it_got)
{
	const struct id listener = id_listen(SAME_SESSION, CM_SPACE_TCP, "0.0.0.0");
	const int line = call(SESSION_OF(SAME_SESSION));
	const struct id established = connect_by_hand(line, listener, 1);
	const struct id leaving = connect_by_hand(line, listener, 2);
	struct id accepted;

	say(line, request_for(listener, 3));
	accepted = id_take_request(listener, NULL);
	DONE(accepted, accept, PARAMETERS(), accepted.owner);
	DONE(leaving, disconnect);
	close(line);

	EXPECT(established, DISCONNECTED, 0);
	EXPECT(accepted, REJECTED, CM_REJECT_BY_PROGRAM);
	EXPECT(leaving, DISCONNECTED, 0);
	EXPECT(leaving, TIMEWAIT_EXIT, 0);
}

TEST(a_session_that_has_gone_cannot_be_called)
{
	ck_assert_int_eq(call(99), -1);
}
