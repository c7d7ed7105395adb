/* SPDX-License-Identifier: MIT */
/* Requests of the connection manager in each state of an identifier, and clients that do not read.
 */
#include <errno.h>
#include <poll.h>

#include "proto/cm.h"
#include "tests/system/sample.h"

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

/* An identifier on a channel of its own. */
struct end {
	uint32_t channel, id;
	int pipe;
	/* Of a listener. */
	uint16_t port;
};

static uint32_t new_id(uint32_t channel, enum cm_port_space space)
{
	return raw_call(&client,
			RAW_MESSAGE(CreateCmId, create_cm_id, .channel = channel,
				    .port_space = space),
			-1)
		->created->handle;
}

static struct end new_end(enum cm_port_space space)
{
	struct end end = { raw_call(&client, RAW_MESSAGE(CreateCmChannel, create_cm_channel), -1)
				   ->created->handle };

	end.pipe = take_fd(&client.frame.fds[0]);
	end.id = new_id(end.channel, space);
	return end;
}

static struct sample sample_for(const char *name, uint32_t id)
{
	struct sample sample = sample_make(name);

	sample_set(&sample, "id", id);
	return sample;
}

static const Vb__Reply *ask(const char *name, uint32_t id)
{
	_cleanup_(sample_clear) struct sample sample = sample_for(name, id);

	return raw_call(&client, sample.body, -1);
}

static void assert_spoilt(const char *name, uint32_t id, const char *path, uint64_t value,
			  int error)
{
	_cleanup_(sample_clear) struct sample sample = sample_for(name, id);

	sample_set(&sample, path, value);
	assert_refused(name, sample.body, -1, error);
}

static uint32_t destroy(uint32_t id)
{
	return raw_call(&client,
			RAW_MESSAGE(Destroy, destroy, .kind = VB__KIND__KIND_CM_ID, .handle = id),
			-1)
		->value;
}

static const Vb__CmEvent *take(const struct end *end, Vb__CmEventType type)
{
	ck_assert_int_eq(raw_await(end->pipe, POLLIN), POLLIN);
	raw_call(&client, RAW_MESSAGE(TakeCmEvent, take_cm_event, .channel = end->channel), -1);
	ck_assert_int_eq(client.reply->body_case, VB__REPLY__BODY_CM_EVENT);
	ck_assert_int_eq(client.reply->cm_event->type, type);
	return client.reply->cm_event;
}

static struct end new_listener(enum cm_port_space space)
{
	struct end listener = new_end(space);

	ask("bind_cm_id", listener.id);
	listener.port = (uint16_t)ask("listen_cm_id", listener.id)->cm_route->source->port;
	return listener;
}

static void resolve(const struct end *end, uint32_t id, uint16_t port)
{
	_cleanup_(sample_clear) struct sample sample = sample_for("resolve_cm_address", id);

	sample_set(&sample, "destination.port", port);
	raw_call(&client, sample.body, -1);
	take(end, EVENT(ADDR_RESOLVED));
	ask("resolve_cm_route", id);
	take(end, EVENT(ROUTE_RESOLVED));
}

/* Each with a QP of its own, as a connection manager takes one that repeats for a stale one. */
static struct end call(const struct end *listener, const struct raw_qp *qp)
{
	const struct end caller = new_end(CM_SPACE_TCP);
	_cleanup_(sample_clear) struct sample connect = sample_for("connect_cm_id", caller.id);

	resolve(&caller, caller.id, listener->port);
	sample_set(&connect, "parameters.qp_num", qp->number);
	raw_call(&client, connect.body, -1);
	return caller;
}

static void confirm(uint32_t id)
{
	raw_call(&client, RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = id), -1);
}

SCENE_CASE("connection manager");

TEST(every_sample_is_accepted_in_its_state)
{
	struct end listener, caller;
	uint32_t server;

	scene_enter();
	ask("set_cm_option", objects.cm_id);
	ask("migrate_cm_id", objects.cm_id);
	listener = new_listener(CM_SPACE_TCP);
	caller = call(&listener, &objects.rc);
	server = take(&listener, EVENT(CONNECT_REQUEST))->id;
	ck_assert_uint_eq(ask("query_cm_route", server)->cm_route->source->port, listener.port);
	ck_assert_uint_eq(ask("query_cm_qp_step", server)->cm_qp_step->attr->port_num, 1);
	ask("accept_cm_id", server);
	ck_assert_uint_eq(take(&caller, EVENT(CONNECT_RESPONSE))->parameters->qp_num,
			  objects.fresh.number);
	ask("notify_cm_id", server);
	take(&listener, EVENT(ESTABLISHED));
	confirm(caller.id);
	ask("disconnect_cm_id", caller.id);
	take(&listener, EVENT(DISCONNECTED));
	ck_assert_uint_eq(destroy(server), 2);

	caller = call(&listener, &objects.peer);
	ask("reject_cm_id", take(&listener, EVENT(CONNECT_REQUEST))->id);
	ck_assert_int_eq(take(&caller, EVENT(REJECTED))->status, CM_REJECT_BY_PROGRAM);
	ck_assert_uint_eq(destroy(listener.id), 2);
}

TEST(only_a_channel_that_a_client_has_left_takes_a_new_pipe)
{
	scene_enter();
	assert_refused(
		"a channel that has its pipe",
		RAW_MESSAGE(CreateCmChannel, create_cm_channel, RAW_SET(kept, objects.cm_channel)),
		-1, EINVAL);
	assert_refused(
		"an identifier",
		RAW_MESSAGE(CreateCmChannel, create_cm_channel, RAW_SET(kept, objects.cm_id)), -1,
		EBADF);
}

TEST(the_samples_of_multicast_are_accepted_in_their_state)
{
	struct end member;

	scene_enter();
	member = new_end(CM_SPACE_UDP);
	ask("resolve_cm_address", member.id);
	take(&member, EVENT(ADDR_RESOLVED));
	ck_assert_uint_eq(ask("join_cm_group", member.id)->value, 1);
	ck_assert_uint_eq(take(&member, EVENT(MULTICAST_JOIN))->group, 1);
	ck_assert_uint_eq(ask("leave_cm_group", member.id)->value, 1);
}

TEST(a_request_in_the_wrong_state_is_refused)
{
	const char *const names[] = { "resolve_cm_route", "connect_cm_id", "accept_cm_id",
				      "reject_cm_id", "notify_cm_id" };
	const char *const first_steps[] = { "bind_cm_id", "listen_cm_id", "resolve_cm_address" };
	struct end listener;
	uint32_t request;

	scene_enter();
	listener = new_listener(CM_SPACE_TCP);
	assert_spoilt("disconnect_cm_id", 0, "id", objects.cm_id, EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_spoilt(names[i], 0, "id", objects.cm_id, EINVAL);
		assert_spoilt(names[i], 0, "id", listener.id, EINVAL);
	}

	call(&listener, &objects.rc);
	request = take(&listener, EVENT(CONNECT_REQUEST))->id;
	for (size_t i = 0; i < ARRAY_SIZE(first_steps); i++) {
		assert_spoilt(first_steps[i], 0, "id", listener.id, EINVAL);
		assert_spoilt(first_steps[i], 0, "id", request, EINVAL);
	}
	/* It would be an accept that names no QP of the session's. */
	assert_refused("confirming a request", RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = request),
		       -1, EINVAL);
	ask("accept_cm_id", request);
}

TEST(values_out_of_range_are_refused_in_the_right_state)
{
	static uint8_t bytes[CM_MAX_PRIVATE_DATA + 1];
	const ProtobufCBinaryData data = { sizeof(bytes), bytes };
	struct end listener, caller;
	uint32_t request;

	scene_enter();
	listener = new_listener(CM_SPACE_TCP);
	call(&listener, &objects.rc);
	request = take(&listener, EVENT(CONNECT_REQUEST))->id;
	assert_spoilt("accept_cm_id", request, "parameters.retry_count", 0x100, EINVAL);
	assert_spoilt("accept_cm_id", request, "parameters.qp_num", 1, EPERM);
	assert_spoilt("reject_cm_id", request, "reason", CM_REJECT_NO_LISTENER, EINVAL);
	assert_spoilt("reject_cm_id", request, "reason", 0x100 + CM_REJECT_BY_PROGRAM, EINVAL);
	assert_spoilt("query_cm_qp_step", request, "state", UINT32_MAX, EINVAL);
	assert_spoilt("notify_cm_id", request, "event", IBV_EVENT_QP_FATAL, EINVAL);
	assert_refused(
		"256 bytes in a rejection",
		RAW_MESSAGE(RejectCmId, reject_cm_id, .id = request, RAW_SET(private_data, data)),
		-1, EINVAL);
	assert_refused("256 bytes in an answer",
		       RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = request,
				   .parameters = RAW_MESSAGE(CmParameters, cm_parameters,
							     RAW_SET(qp_num, objects.fresh.number),
							     RAW_SET(private_data, data))),
		       -1, EINVAL);
	ask("accept_cm_id", request);

	caller = new_end(CM_SPACE_TCP);
	ask("resolve_cm_address", caller.id);
	take(&caller, EVENT(ADDR_RESOLVED));
	assert_refused("a path of 256 bytes",
		       RAW_MESSAGE(SetCmOption, set_cm_option, .id = caller.id,
				   .option_case = VB__SET_CM_OPTION__OPTION_PATH, .path = data),
		       -1, EINVAL);
}

TEST(a_channel_takes_only_the_two_ends_of_a_pipe)
{
	const Vb__Request request = raw_request(RAW_MESSAGE(CreateCmChannel, create_cm_channel));
	_cleanup_(closep) int memfd = raw_memfd(0, 0);
	int ends[2], blocking[2];

	scene_enter();
	ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
	ck_assert_int_eq(pipe2(blocking, O_CLOEXEC), 0);
	const int pairs[][2] = { { ends[1], ends[0] },
				 { ends[1], ends[1] },
				 { memfd, ends[1] },
				 { ends[0], memfd },
				 { blocking[0], blocking[1] } };

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		raw_send(&client, &request, pairs[i], 2);
		ck_assert_int_eq(raw_receive(&client), RAW_REFUSED);
		ck_assert_int_eq(client.error, EINVAL);
	}
}

/* The worker keeps the pipe true whether or not the client reads from it. */
TEST(a_full_pipe_loses_no_event)
{
	struct end end;
	int size;

	scene_enter();
	end = new_end(CM_SPACE_TCP);
	size = fcntl(end.pipe, F_SETPIPE_SZ, 1);
	ck_assert_int_gt(size, 0);
	for (int i = 0; i <= size; i++)
		raw_call(&client,
			 RAW_MESSAGE(PostCmEvent, post_cm_event, .id = end.id, .type = EVENT(USER),
				     RAW_SET(status, i)),
			 -1);
	for (int i = 0; i <= size; i++) {
		char bytes[64];

		ck_assert_int_eq(take(&end, EVENT(USER))->status, i);
		if (i == size / 2) {
			while (read(end.pipe, bytes, sizeof(bytes)) > 0)
				;
			raw_call(&client,
				 RAW_MESSAGE(TakeCmEvent, take_cm_event, .channel = end.channel),
				 -1);
			ck_assert_int_eq(client.reply->cm_event->status, ++i);
		}
	}
	ck_assert(!is_readable(end.pipe));
}

/* More than the kernel's largest backlog. Identifiers for UD need no QPs. */
TEST(requests_wait_for_their_listener_and_are_rejected_when_it_goes)
{
	const int count = 1100;
	struct end listener, callers;

	scene_enter();
	listener = new_listener(CM_SPACE_UDP);
	callers = new_end(CM_SPACE_UDP);
	for (int i = 0; i < count; i++) {
		const uint32_t id = new_id(callers.channel, CM_SPACE_UDP);

		resolve(&callers, id, listener.port);
		raw_call(&client,
			 RAW_MESSAGE(ConnectCmId, connect_cm_id, .id = id,
				     .parameters = RAW_MESSAGE(CmParameters, cm_parameters)),
			 -1);
	}
	for (struct patience patience = {};
	     ledger_read(verbsd).of[VB__RESOURCE__CM_REQUESTS] != (uint64_t)count;)
		patience_wait(&patience, "the requests");
	ck_assert(!is_readable(callers.pipe));

	take(&listener, EVENT(CONNECT_REQUEST));
	ck_assert_uint_eq(destroy(listener.id), 1);
	ck_assert(!is_readable(listener.pipe));
	for (int i = 1; i < count; i++)
		take(&callers, EVENT(UNREACHABLE));
	assert_still_works();
}
