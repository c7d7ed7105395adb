/* SPDX-License-Identifier: MIT */
/* An identifier: one end of a connection that is made by address, or a listener. */
#pragma once

#include "daemon/worker/cm/channel.h"
#include "daemon/worker/policy/ports.h"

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
	/* The client has disconnected it, and DISCONNECTED is still to come. */
	CM_DISCONNECTING,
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

	enum cm_port_space space;
	enum ibv_qp_type qp_type;
	enum cm_state state;
	/* It came from a listener, whose port it shares. */
	bool is_passive;
	/* The values that have been set, and a bit for each of those. Both go by enum cm_option. */
	uint8_t options[CM_OPTION_ACK_TIMEOUT + 1], options_set;
	/* What the client has bound it to, with the port that it got. Otherwise AF_UNSPEC. */
	union cm_address bound;
	struct port_claim claim;
	/* The worker has seen ROUTE_RESOLVED, and has screened that route. */
	bool has_resolved_route;
	/* As the manager last gave it, with the device's own port. */
	struct cm_route route;
	/* The handle of the QP that it was connected or accepted with, or 0: see cm_id_qp(). */
	uint32_t qp;

	/* The groups that it has joined, a tree of them by number, and the last number. */
	struct list memberships;
	void *membership_tree;
	uint32_t last_membership;

	/* Of struct waiting_event: see channel.h. */
	struct list events;
	uint32_t events_taken;
	/* How many of those are connection requests. */
	uint32_t waiting_requests;
};

extern const struct object_type cm_id_type;

/* Makes one that the manager does not have yet. */
int cm_id_new(struct cm_channel *channel, enum cm_port_space space, enum ibv_qp_type qp_type,
	      struct cm_id **id);

/* The identifier that a client's handle names, unless it is stopped, or else a refusal. */
int cm_id_get(const struct session *session, uint32_t handle, struct cm_id **id);

/* NULL if it has no QP, or that has since been destroyed, reset or given to another identifier. */
struct qp *cm_id_qp(const struct cm_id *id);

/* The refusal for an operation that failed with `error`. `what` is "listen" or the like. */
int cm_id_refuse(const struct cm_id *id, int error, const char *what);

/* It keeps the counts of listeners, connections and requests. */
void cm_id_set_state(struct cm_id *id, enum cm_state state);

/* Reads `route` from the manager again. If the tenant may not have that one, it stays as it was. */
int cm_id_update_route(struct cm_id *id);

/*
 * The manager cannot undo a binding or a resolution. So this replaces its identifier by a new one,
 * with the same options and `bound`. If that fails, the identifier is stopped. The last refusal
 * stays.
 */
void cm_id_start_over(struct cm_id *id);

/*
 * Takes it out of the manager, which frees its port and disconnects its peer. The client gets an
 * event that says so, with `reason`, and can then only destroy it.
 */
void cm_id_stop(struct cm_id *id, const char *reason);

/* The same with no event, for one whose device has gone. */
void cm_id_release(struct cm_id *id);

/* Queues a copy of the event. `reason` may be NULL. A request also needs its `route`. */
struct waiting_event *cm_id_post(struct cm_id *id, const struct cm_event *event,
				 const struct cm_route *route, const char *reason);

/* Frees it, and leaves a request's identifier to the caller. cm_channel_settle() must follow. */
void cm_id_remove_event(struct waiting_event *waiting);

/* Destroys the identifier of a connection request that no client has taken, which rejects it. */
void cm_turn_away(const struct session *session, uint32_t number);

handler_fn on_migrate_cm_id;
