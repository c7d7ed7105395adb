/* SPDX-License-Identifier: MIT */
/* An identifier: one end of a connection that is made by address, or a listener. */
#pragma once

#include "daemon/device/provider/cm.h"
#include "daemon/worker/session/call.h"

/* As far as the worker must know. The connection manager has the exact state. */
enum cm_state {
	CM_IDLE,
	CM_BOUND,
	CM_LISTENING,
	/* From the request to resolve an address until the one to connect. */
	CM_RESOLVING,
	/* A connection request that the client has taken, and has not answered. */
	CM_REQUESTED,
	CM_CONNECTING,
	CM_CONNECTED,
	/* It has been disconnected or rejected, or could not connect. */
	CM_ENDED,
	/* The manager has it no more: see cm_id_stop(). */
	CM_STOPPED,
};

struct cm_id {
	/* It uses its channel. */
	struct object object;
	struct cm_channel *channel;
	/* NULL once it is stopped, or if the manager never made it. */
	struct cm *cm;
	/* The manager's number for it. Its `owner` there is its handle. */
	uint32_t number;
	uint64_t cookie;

	enum cm_port_space space;
	enum ibv_qp_type qp_type;
	enum cm_state state;
	/* It came from a listener, whose port it shares. */
	bool is_passive;
	bool reuses_address;
	/* As the manager last gave it, with the device's own port. */
	struct cm_route route;
	/* The handle of the QP that it was connected or accepted with, or 0. That may have gone. */
	uint32_t qp;

	/* Of struct waiting_event: see channel.h. */
	struct list events;
	uint32_t events_taken;
	/* For a listener: how many of those may be connection requests, and how many are. */
	uint32_t backlog, waiting_requests;
};

extern const struct object_type cm_id_type;

/* The identifier that a client's handle names, unless it is stopped, or else a refusal. */
int cm_id_get(const struct session *session, uint32_t handle, struct cm_id **id);

/* The refusal for an operation that failed with `error`. `what` is "listen" or the like. */
int cm_id_refuse(const struct cm_id *id, int error, const char *what);

/*
 * Takes it out of the manager, which frees its port and disconnects its peer. The client gets an
 * event that says so, with `reason`, and can then only destroy it.
 */
void cm_id_stop(struct cm_id *id, const char *reason);

handler_fn on_create_cm_id, on_migrate_cm_id, on_set_cm_option;
