/* SPDX-License-Identifier: MIT */
/* A raw client that connects by address. It moves no QP, since the manager does not need that. */
#pragma once

#include "proto/cm.h"
#include "tests/harness/raw_objects.h"

#define RAW_CM_EVENT(name) VB__CM_EVENT_TYPE__CM_##name

/* A session with one event channel. */
struct raw_cm {
	struct raw raw;
	/* Made when the first QP is needed. */
	struct raw_objects objects;
	uint32_t channel;
	int pipe;
};

/* The identifiers at the two ends. */
struct raw_cm_connection {
	uint32_t caller, accepted;
};

struct raw_cm raw_cm_open(const char *socket);
/* The first only closes its descriptors. The second returns when the session has ended. */
void raw_cm_drop(struct raw_cm *cm);
void raw_cm_close(struct raw_cm *cm);

/* The IPv4 address of the device that is being tested. */
const char *raw_cm_host(void);
/* `text` is an address of IPv4 or IPv6. */
union cm_address raw_cm_address(const char *text, uint16_t port);

/* Gives 0, or the negative errno of a refusal, whose reason is in `raw`. */
int raw_cm_try(struct raw_cm *cm, void *body);

uint32_t raw_cm_create(struct raw_cm *cm, enum cm_port_space space);
void raw_cm_destroy(struct raw_cm *cm, uint32_t id);
/* The number of a new RC QP. */
uint32_t raw_cm_make_qp(struct raw_cm *cm);

/* These give the identifier's port, or a negative errno. */
int raw_cm_bind(struct raw_cm *cm, uint32_t id, union cm_address address);
int raw_cm_listen(struct raw_cm *cm, uint32_t id);
/* The same for a new identifier that binds all IPv4 addresses, and listens. */
int raw_cm_serve(struct raw_cm *cm, enum cm_port_space space, uint16_t port);

/* The first gives NULL if none waits. The second waits for one, which must have that type. */
const Vb__CmEvent *raw_cm_take(struct raw_cm *cm);
const Vb__CmEvent *raw_cm_expect(struct raw_cm *cm, Vb__CmEventType type);

/* Gives as raw_cm_try() does. The event is the caller's to take. */
int raw_cm_resolve(struct raw_cm *cm, uint32_t id, union cm_address destination);
/* A new identifier that has a route to that port of raw_cm_host(). */
uint32_t raw_cm_route(struct raw_cm *cm, enum cm_port_space space, uint16_t port);
/* These two give as raw_cm_try() does. */
int raw_cm_connect(struct raw_cm *cm, uint32_t id, uint32_t qp_num);
int raw_cm_accept(struct raw_cm *cm, uint32_t id, uint32_t qp_num);

/* A new RC identifier, with a new QP, that has sent a request to that port. */
uint32_t raw_cm_call(struct raw_cm *cm, uint16_t port);
/* Makes a whole connection. The server accepts with its `objects.rc` the first time. */
struct raw_cm_connection raw_cm_join(struct raw_cm *client, struct raw_cm *server, uint16_t port);
