/* SPDX-License-Identifier: MIT */
#include "tests/harness/raw_cm.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "tests/harness/expect.h"

#define TIMEOUT_MS 30000

struct raw_cm raw_cm_open(const char *socket)
{
	struct raw_cm cm = { raw_open(socket) };
	const Vb__Request request = raw_request(RAW_MESSAGE(CreateCmChannel, create_cm_channel));
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
	raw_send(&cm.raw, &request, ends, 2);
	close(ends[1]);
	ck_assert_msg(raw_receive(&cm.raw) == RAW_DONE, "no event channel: %s", cm.raw.reason);
	cm.channel = cm.raw.reply->created->handle;
	cm.pipe = ends[0];
	return cm;
}

void raw_cm_drop(struct raw_cm *cm)
{
	if (cm->objects.context)
		raw_drop_rings(&cm->objects);
	cm->objects.context = 0;
	closep(&cm->pipe);
	raw_close(&cm->raw);
}

void raw_cm_close(struct raw_cm *cm)
{
	if (cm->raw.socket >= 0) {
		shutdown(cm->raw.socket, SHUT_WR);
		ck_assert(raw_await(cm->raw.socket, 0) & POLLHUP);
	}
	raw_cm_drop(cm);
}

const char *raw_cm_host(void)
{
	const char *device = getenv("VERBSD_TEST_DEVICE");

	return device && strcmp(device, "soft0") != 0 ? "192.0.2.1" : "127.0.0.1";
}

union cm_address raw_cm_address(const char *text, uint16_t port)
{
	union cm_address address = {};

	address.any.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET;
	/* Both families have the port in this place. */
	address.in.sin_port = htons(port);
	ck_assert_int_eq(inet_pton(address.any.sa_family, text,
				   strchr(text, ':') ? (void *)&address.in6.sin6_addr
						     : &address.in.sin_addr),
			 1);
	return address;
}

int raw_cm_try(struct raw_cm *cm, void *body)
{
	const enum raw_outcome outcome = raw_try(&cm->raw, body, -1);

	ck_assert_msg(outcome != RAW_ENDED, "the session ended: %s", cm->raw.reason);
	return -cm->raw.error;
}

uint32_t raw_cm_create(struct raw_cm *cm, enum cm_port_space space)
{
	Vb__CreateCmId *request = RAW_MESSAGE(CreateCmId, create_cm_id, .channel = cm->channel,
					      .port_space = space, RAW_SET(qp_type, IBV_QPT_RC));

	return raw_call(&cm->raw, request, -1)->created->handle;
}

void raw_cm_destroy(struct raw_cm *cm, uint32_t id)
{
	raw_call(&cm->raw,
		 RAW_MESSAGE(Destroy, destroy, .kind = VB__KIND__KIND_CM_ID, .handle = id), -1);
}

uint32_t raw_cm_make_qp(struct raw_cm *cm)
{
	if (cm->objects.context)
		return raw_make_qp(&cm->raw, cm->objects.pd, &cm->objects.cq, IBV_QPT_RC).number;
	cm->objects = raw_make_few_objects(&cm->raw, getenv("VERBSD_TEST_DEVICE") ?: "soft0");
	return cm->objects.rc.number;
}

static int port_or_error(struct raw_cm *cm, void *body)
{
	const int r = raw_cm_try(cm, body);
	union cm_address source;

	if (r < 0)
		return r;
	ck_assert(cm_address_from_wire(&source, cm->raw.reply->cm_route->source));
	return cm_address_port(&source);
}

int raw_cm_bind(struct raw_cm *cm, uint32_t id, union cm_address address)
{
	Vb__CmAddress wire;

	return port_or_error(cm, RAW_MESSAGE(BindCmId, bind_cm_id, .id = id,
					     .address = cm_address_to_wire(&wire, &address)));
}

int raw_cm_listen(struct raw_cm *cm, uint32_t id)
{
	return port_or_error(cm, RAW_MESSAGE(ListenCmId, listen_cm_id, .id = id));
}

int raw_cm_serve(struct raw_cm *cm, enum cm_port_space space, uint16_t port)
{
	const uint32_t id = raw_cm_create(cm, space);
	const int r = raw_cm_bind(cm, id, raw_cm_address("0.0.0.0", port));

	return r < 0 ? r : raw_cm_listen(cm, id);
}

const Vb__CmEvent *raw_cm_take(struct raw_cm *cm)
{
	const Vb__Reply *reply = raw_call(
		&cm->raw, RAW_MESSAGE(TakeCmEvent, take_cm_event, .channel = cm->channel), -1);

	return reply->body_case == VB__REPLY__BODY_CM_EVENT ? reply->cm_event : NULL;
}

const Vb__CmEvent *raw_cm_expect(struct raw_cm *cm, Vb__CmEventType type)
{
	const Vb__CmEvent *event;

	do
		raw_await(cm->pipe, POLLIN);
	while (!(event = raw_cm_take(cm)) || event->type == RAW_CM_EVENT(TIMEWAIT_EXIT));
	ck_assert_msg(event->type == type, "event %u came, and not %u; its status is %d: %s",
		      event->type, type, event->status, event->reason ?: "");
	return event;
}

int raw_cm_resolve(struct raw_cm *cm, uint32_t id, union cm_address destination)
{
	Vb__CmAddress wire;

	return raw_cm_try(cm, RAW_MESSAGE(ResolveCmAddress, resolve_cm_address, .id = id,
					  .destination = cm_address_to_wire(&wire, &destination),
					  RAW_SET(timeout_ms, TIMEOUT_MS)));
}

uint32_t raw_cm_route(struct raw_cm *cm, enum cm_port_space space, uint16_t port)
{
	const uint32_t id = raw_cm_create(cm, space);

	ck_assert_msg(raw_cm_resolve(cm, id, raw_cm_address(raw_cm_host(), port)) == 0, "%s",
		      cm->raw.reason);
	raw_cm_expect(cm, RAW_CM_EVENT(ADDR_RESOLVED));
	raw_call(&cm->raw,
		 RAW_MESSAGE(ResolveCmRoute, resolve_cm_route, .id = id,
			     RAW_SET(timeout_ms, TIMEOUT_MS)),
		 -1);
	raw_cm_expect(cm, RAW_CM_EVENT(ROUTE_RESOLVED));
	return id;
}

int raw_cm_connect(struct raw_cm *cm, uint32_t id, uint32_t qp_num)
{
	return raw_cm_try(cm, RAW_MESSAGE(ConnectCmId, connect_cm_id, .id = id,
					  .parameters = RAW_MESSAGE(CmParameters, cm_parameters,
								    RAW_SET(qp_num, qp_num))));
}

int raw_cm_accept(struct raw_cm *cm, uint32_t id, uint32_t qp_num)
{
	return raw_cm_try(cm, RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = id,
					  .parameters = RAW_MESSAGE(CmParameters, cm_parameters,
								    RAW_SET(qp_num, qp_num))));
}

uint32_t raw_cm_call(struct raw_cm *cm, uint16_t port)
{
	const uint32_t id = raw_cm_route(cm, CM_SPACE_TCP, port);

	ck_assert_msg(raw_cm_connect(cm, id, raw_cm_make_qp(cm)) == 0, "%s", cm->raw.reason);
	return id;
}

struct raw_cm_connection raw_cm_join(struct raw_cm *client, struct raw_cm *server, uint16_t port)
{
	const uint32_t qp_num = raw_cm_make_qp(server);
	struct raw_cm_connection connection = { raw_cm_call(client, port) };

	connection.accepted = raw_cm_expect(server, RAW_CM_EVENT(CONNECT_REQUEST))->id;
	ck_assert_msg(raw_cm_accept(server, connection.accepted, qp_num) == 0, "%s",
		      server->raw.reason);
	raw_cm_expect(client, RAW_CM_EVENT(CONNECT_RESPONSE));
	raw_call(&client->raw, RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = connection.caller), -1);
	raw_cm_expect(server, RAW_CM_EVENT(ESTABLISHED));
	return connection;
}
