/* SPDX-License-Identifier: MIT */
/* The identifiers of the soft devices' connection manager, and their one queue of events. */
#pragma once

#include "daemon/device/provider/cm.h"
#include "daemon/device/soft/line.h"

enum soft_id_state {
	SOFT_ID_IDLE,
	SOFT_ID_BOUND,
	SOFT_ID_LISTENING,
	SOFT_ID_ADDRESS_RESOLVED,
	SOFT_ID_ROUTE_RESOLVED,
	/* From here on it has, or has had, a connection. */
	SOFT_ID_REQUEST_SENT,
	SOFT_ID_REQUEST_RECEIVED,
	SOFT_ID_RESPONSE_SENT,
	SOFT_ID_RESPONSE_RECEIVED,
	SOFT_ID_ESTABLISHED,
	SOFT_ID_DISCONNECT_SENT,
	SOFT_ID_DISCONNECT_RECEIVED,
	SOFT_ID_TIMEWAIT,
	SOFT_ID_CLOSED,
	/* Its device has gone. */
	SOFT_ID_REMOVED,
};

/* At most one event of each occasion can wait, so raising one needs no memory. */
enum soft_occasion {
	SOFT_ON_ADDRESS,
	SOFT_ON_ROUTE,
	/* The peer's request or response, which brings its parameters. */
	SOFT_ON_OFFER,
	SOFT_ON_READY,
	SOFT_ON_END,
	SOFT_ON_TIMEWAIT,
	SOFT_ON_REMOVAL,
	SOFT_OCCASIONS,
};

struct soft_id_event {
	/* In no list unless it waits. */
	struct list in_events;
	struct soft_id *id;
	Vb__CmEventType type;
	int status;
};

struct soft_id {
	uint32_t number;
	struct list in_ids;
	/* 0 until a connection request has been accepted. */
	uint64_t owner;
	enum cm_port_space space;
	enum ibv_qp_type qp_type;
	enum soft_id_state state;
	struct cm_route route;
	uint8_t gid_index;

	/* Its options. */
	bool reuses_address, is_single_family, has_family_option, has_ack_timeout;
	uint8_t type_of_service, ack_timeout;
	/* Whether the fabric may have a port for it. */
	bool has_binding;

	/* Of a listener: the connection requests whose events wait, and how many may. */
	struct list requests;
	uint32_t n_requests, backlog;
	/* Of such a request. */
	struct soft_id *listener;
	struct list in_requests;

	/* NULL before a connection, and when the peer's worker has gone. */
	struct soft_line *line;
	struct list in_users;
	uint32_t connection;
	/* What each end has asked or answered. `theirs` is as an event gives it. */
	struct soft_cm_packet ours;
	struct cm_parameters theirs;
	/* For its QP. */
	uint32_t qkey, send_psn, receive_psn;
	uint8_t responder_resources, initiator_depth, retry_count, rnr_retry_count;
	uint8_t rejection[SOFT_CM_REJECT_BYTES];

	/* See connection.c. */
	struct list in_wait;
	uint64_t deadline, give_up_at;

	struct soft_id_event events[SOFT_OCCASIONS];
	/* Of struct soft_membership. */
	struct list memberships;
};

/* Opens the queue of events. Returns its descriptor, which is readable while one waits. */
int soft_ids_open(void);
/* Every identifier has been freed. */
void soft_ids_close(void);

/* All of them, by `in_ids`. */
extern struct list soft_ids;

/* NULL if there is no memory. */
struct soft_id *soft_id_new(enum cm_port_space space, enum ibv_qp_type type, uint64_t owner);
/* It has no connection, port, requests or memberships left. */
void soft_id_free(struct soft_id *id);
struct soft_id *soft_id_find(uint32_t number);

static inline bool soft_id_is_datagram(const struct soft_id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

/* Makes a new identifier one of a listener's requests, and undoes that. */
void soft_id_join_listener(struct soft_id *id, struct soft_id *listener);
void soft_id_leave_listener(struct soft_id *id);

void soft_id_event_init(struct soft_id_event *event, struct soft_id *id);
void soft_id_event_queue(struct soft_id_event *event, Vb__CmEventType type, int status);
/* Harmless on one that does not wait. */
void soft_id_event_drop(struct soft_id_event *event);
/* Takes the oldest out of the queue. NULL if none waits. */
struct soft_id_event *soft_id_event_take(void);

/* As in the kernel, a request that has not been accepted gets no event but its first. */
void soft_id_raise(struct soft_id *id, enum soft_occasion occasion, Vb__CmEventType type,
		   int status);
