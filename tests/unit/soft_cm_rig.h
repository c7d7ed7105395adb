/* SPDX-License-Identifier: MIT */
/* The soft connection managers of the two sessions of soft_rig.h, which see soft0 and soft1. */
#pragma once

#include <errno.h>

#include "daemon/device/soft/cm.h"
#include "tests/unit/soft_rig.h"

#define CM_CASE(name) TEST_CASE(name, .set_up = cm_rig_start)
void cm_rig_start(void);

extern struct cm *managers[PLACES];

#define PORT 7471
/* No machine has these. */
#define FAR_IPV4 "203.0.113.9"
#define FAR_IPV6 "2001:db8::9"

struct id {
	struct cm *cm;
	uint32_t number;
	uint64_t owner;
};

#define DO(id, operation, ...) (id).cm->ops->operation((id).cm, (id).number, ##__VA_ARGS__)
#define DONE(...) ck_assert_int_eq(DO(__VA_ARGS__), 0)
#define PARAMETERS(...) (&(struct cm_parameters){ __VA_ARGS__ })
#define AT(host, port) (&((struct address){ address_of(host, port) }).inner)

struct address {
	union cm_address inner;
};

union cm_address address_of(const char *host, uint16_t port);
void expect_address(const union cm_address *address, const char *host, uint16_t port);

/* It is RC, unless the port space is for UD. */
struct id id_new(enum place place, enum cm_port_space space);
struct id id_listen(enum place place, enum cm_port_space space, const char *host);
/* It is ready to connect to PORT. */
struct id id_resolve(enum place place, enum cm_port_space space, const char *host);
struct cm_route id_route(struct id id);
struct ibv_qp_attr id_step(struct id id, enum ibv_qp_state state, int mask);

/* Waits for the identifier's next event. Those of others wait for their own turn. */
#define EXPECT(id, type, status) id_expect(id, VB__CM_EVENT_TYPE__CM_##type, status)
struct cm_event id_expect(struct id id, Vb__CmEventType type, int status);
void expect_no_events(void);

/* The identifier of the listener's next request. `event` may be NULL. */
struct id id_take_request(struct id listener, struct cm_event *event);

struct connection {
	struct id listener, active, passive;
};

/* From SAME_SESSION to a new listener in `place`: until the request has come, or until the end. */
struct connection connection_request(enum place place);
struct connection connection_make(enum place place);

/* Replaces a session's faults by this one on soft0, or by none if it is 0. */
void cm_rig_inject(enum place place, Vb__Fault__Kind kind);
