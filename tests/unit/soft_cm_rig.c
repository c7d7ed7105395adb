/* SPDX-License-Identifier: MIT */
#include "tests/unit/soft_cm_rig.h"

#include <arpa/inet.h>

#define MAX_PASSED_OVER 16

struct cm *managers[PLACES];

static uint64_t last_owner;
static struct cm_event passed_over[MAX_PASSED_OVER];
static size_t n_passed_over;

#define IN_PLACE(place, function) \
	((place) == SAME_SESSION ? (function) : (__typeof__(&(function)))twin_symbol(#function))

void cm_rig_start(void)
{
	static Vb__Link__DeviceSettings devices[2], *list[] = { &devices[0], &devices[1] };
	static Vb__Link__Policy policy = VB__LINK__POLICY__INIT;
	static Vb__Link__View view = VB__LINK__VIEW__INIT;

	devices[0] = (Vb__Link__DeviceSettings){ .name = (char *)"soft0", .has_soft = true };
	devices[1] = (Vb__Link__DeviceSettings){ .name = (char *)"soft1", .has_soft = true };
	policy.devices = list;
	policy.n_devices = ARRAY_SIZE(list);
	policy.view = &view;

	rig_start_fabric();
	for (enum place place = 0; place < PLACES; place++)
		ck_assert_int_eq(IN_PLACE(place, soft_cm_open)(&policy, &managers[place]), 0);
}

void cm_rig_inject(enum place place, Vb__Fault__Kind kind)
{
	Vb__Fault fault = { .kind = kind, .device = (char *)"soft0" };
	Vb__Link__Injected injected = { .fault = &fault }, *list = &injected;
	const Vb__Link__Check check = { .n_faults = kind != 0, .faults = &list };

	IN_PLACE(place, soft_inject)(&check, NULL);
}

union cm_address address_of(const char *host, uint16_t port)
{
	union cm_address address = {};

	if (inet_pton(AF_INET, host, &address.in.sin_addr) == 1) {
		address.in.sin_family = AF_INET;
		address.in.sin_port = htons(port);
	} else {
		ck_assert_int_eq(inet_pton(AF_INET6, host, &address.in6.sin6_addr), 1);
		address.in6.sin6_family = AF_INET6;
		address.in6.sin6_port = htons(port);
	}
	return address;
}

void expect_address(const union cm_address *address, const char *host, uint16_t port)
{
	const union cm_address expected = address_of(host, port);

	ck_assert_mem_eq(address, &expected, cm_address_size(&expected));
}

struct id id_new(enum place place, enum cm_port_space space)
{
	const bool is_datagram = space == CM_SPACE_UDP || space == CM_SPACE_IPOIB;
	struct id id = { .cm = managers[place], .owner = ++last_owner };

	ck_assert_int_eq(id.cm->ops->create_id(id.cm, space, is_datagram ? IBV_QPT_UD : IBV_QPT_RC,
					       id.owner, &id.number),
			 0);
	return id;
}

struct id id_listen(enum place place, enum cm_port_space space, const char *host)
{
	const struct id id = id_new(place, space);

	DONE(id, bind, AT(host, PORT));
	DONE(id, listen, CM_MAX_BACKLOG);
	return id;
}

struct id id_resolve(enum place place, enum cm_port_space space, const char *host)
{
	const struct id id = id_new(place, space);

	DONE(id, resolve_address, &(union cm_address){}, AT(host, PORT), 1000);
	EXPECT(id, ADDR_RESOLVED, 0);
	DONE(id, resolve_route, 1000);
	EXPECT(id, ROUTE_RESOLVED, 0);
	return id;
}

struct cm_route id_route(struct id id)
{
	struct cm_route route;

	DONE(id, query_route, &route);
	return route;
}

struct ibv_qp_attr id_step(struct id id, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int given;

	DONE(id, init_qp_attr, &attr, &given);
	ck_assert_int_eq(given, mask | IBV_QP_STATE);
	ck_assert_int_eq(attr.qp_state, state);
	return attr;
}

static struct cm_event next_event(struct id id)
{
	struct cm_event event;

	for (size_t i = 0; i < n_passed_over; i++) {
		event = passed_over[i];
		if (event.owner != id.owner)
			continue;
		memmove(&passed_over[i], &passed_over[i + 1],
			(--n_passed_over - i) * sizeof(event));
		return event;
	}
	for (;;) {
		await_readable(id.cm->fd);
		ck_assert_int_eq(id.cm->ops->take_event(id.cm, &event), 0);
		if (event.owner == id.owner)
			return event;
		ck_assert_uint_lt(n_passed_over, MAX_PASSED_OVER);
		passed_over[n_passed_over++] = event;
	}
}

struct cm_event id_expect(struct id id, Vb__CmEventType type, int status)
{
	const struct cm_event event = next_event(id);

	ck_assert_int_eq(event.type, type);
	ck_assert_int_eq(event.status, status);
	return event;
}

void expect_no_events(void)
{
	struct cm_event event;

	ck_assert_uint_eq(n_passed_over, 0);
	for (enum place place = 0; place < PLACES; place++) {
		ck_assert(!is_readable(managers[place]->fd));
		ck_assert_int_eq(managers[place]->ops->take_event(managers[place], &event),
				 -EAGAIN);
	}
}

struct id id_take_request(struct id listener, struct cm_event *event)
{
	const struct cm_event request = EXPECT(listener, CONNECT_REQUEST, 0);

	if (event)
		*event = request;
	return (struct id){ listener.cm, request.id, ++last_owner };
}

struct connection connection_request(enum place place)
{
	struct connection c = { .listener = id_listen(place, CM_SPACE_TCP, "0.0.0.0") };

	c.active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	DONE(c.active, connect, PARAMETERS());
	c.passive = id_take_request(c.listener, NULL);
	return c;
}

struct connection connection_make(enum place place)
{
	const struct connection c = connection_request(place);

	DONE(c.passive, accept, PARAMETERS(), c.passive.owner);
	EXPECT(c.active, CONNECT_RESPONSE, 0);
	DONE(c.active, accept, NULL, 0);
	EXPECT(c.passive, ESTABLISHED, 0);
	return c;
}
