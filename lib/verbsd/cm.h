/* SPDX-License-Identifier: MIT */
/*
 * The connection manager, which connects QPs by IP address as the kernel's rdma_cm does. The
 * states, the errnos and the order of events are the kernel's: see proto/cm.proto.
 *
 * An identifier is a listener or one end of a connection. Its events come through an event channel.
 * Both belong to the session, and can be destroyed even after it has ended. The drop-in builds
 * librdmacm's device node on these calls. Like private.h, this header is not installed, and changes
 * freely.
 */
#pragma once

#include <verbsd/verbsd.h>

#include "proto/cm.h"

struct vbi_cm_channel;
struct vbi_cm_id;

struct vbi_cm_event {
	Vb__CmEventType type;
	/* A negative errno, or for REJECTED and UNREACHABLE the transport's positive reason. */
	int status;
	/* A connection request brings a new identifier, which the caller must destroy. */
	struct vbi_cm_id *id, *listener;
	/* vbi_cm_id_number() of `id`. */
	uint32_t number;
	/* The tag of the listener or the multicast group, if it is about one, or else of `id`. */
	uint64_t tag;
	/* A datagram identifier's events have `ah_attr` too. */
	bool is_datagram;
	struct cm_parameters parameters;
	struct ibv_ah_attr ah_attr;
	/* That of vbi_cm_post_event(). */
	uint64_t argument;
	/* Why verbsd itself failed the operation, with the cure. Empty if it did not. */
	char reason[512];
};

/* Event channels */

int vbi_cm_create_channel(struct vb_session *session, struct vbi_cm_channel **channel);
/* Destroys the identifiers that are left on it. A thread that waits on it gets -ECANCELED. */
int vbi_cm_destroy_channel(struct vbi_cm_channel *channel);
/* The reading end of a pipe, which is readable when an event waits, and hangs up with the session.
 */
int vbi_cm_channel_fd(const struct vbi_cm_channel *channel);

/* Waits as read() on the descriptor would: it may give -EAGAIN or -EINTR, and can be cancelled. */
int vbi_cm_get_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event);
/* Never waits for an event, and gives -EAGAIN if there is none. */
int vbi_cm_take_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event);
/*
 * For after those have given -ECONNRESET. Each call gives DEVICE_REMOVAL for another of the
 * channel's identifiers that have a tag. False when all have had it.
 */
bool vbi_cm_take_farewell(struct vbi_cm_channel *channel, struct vbi_cm_event *event);

/* Identifiers */

/* The tag is the caller's own word, which events give back. */
int vbi_cm_create_id(struct vbi_cm_channel *channel, enum cm_port_space port_space,
		     enum ibv_qp_type qp_type, uint64_t tag, struct vbi_cm_id **id);
/*
 * Drops its unread events, and rejects a listener's unread requests. `events`, which may be NULL,
 * gets the number of events that have been given out for it. A request counts for its listener.
 */
int vbi_cm_destroy_id(struct vbi_cm_id *id, uint32_t *events);
/* Its unread events move with it. */
int vbi_cm_migrate_id(struct vbi_cm_id *id, struct vbi_cm_channel *to, uint32_t *events);

/* A request's identifier starts with the tag 0. */
void vbi_cm_set_tag(struct vbi_cm_id *id, uint64_t tag);

/* A small number that no other identifier of the session has now. */
uint32_t vbi_cm_id_number(const struct vbi_cm_id *id);
/*
 * Finds one of the channel's identifiers by its number. Until vbi_cm_put_id(), which takes NULL,
 * the pointer may be used even if another thread destroys the identifier. Calls then give -ENOENT.
 */
int vbi_cm_find_id(struct vbi_cm_channel *channel, uint32_t number, struct vbi_cm_id **id);
void vbi_cm_put_id(struct vbi_cm_id *id);

/* As of the last call or event. It asks nothing of the daemon. */
void vbi_cm_get_route(struct vbi_cm_id *id, struct cm_route *route);

/* Queues an event of the caller's own: CM_USER or CM_INTERNAL. */
int vbi_cm_post_event(struct vbi_cm_id *id, Vb__CmEventType type, int status, uint64_t argument);

/* Addresses and paths */

enum vbi_cm_option {
	VBI_CM_TYPE_OF_SERVICE,
	VBI_CM_REUSE_ADDRESS,
	/* An IPv6 listener takes no IPv4 requests. */
	VBI_CM_FAMILY_ONLY,
	VBI_CM_ACK_TIMEOUT,
};

int vbi_cm_set_option(struct vbi_cm_id *id, enum vbi_cm_option option, uint32_t value);

int vbi_cm_bind(struct vbi_cm_id *id, const union cm_address *address);
int vbi_cm_listen(struct vbi_cm_id *id);
/* The source may be NULL. */
int vbi_cm_resolve_addr(struct vbi_cm_id *id, const union cm_address *source,
			const union cm_address *destination, uint32_t timeout_ms);
int vbi_cm_resolve_route(struct vbi_cm_id *id, uint32_t timeout_ms);
/* In place of vbi_cm_resolve_route(), for a caller that knows the path. */
int vbi_cm_set_path(struct vbi_cm_id *id, const struct ibv_path_record *path);

/* Connections */

/* What to give vb_modify_qp() to bring the identifier's QP to `state`. */
int vbi_cm_init_qp_attr(struct vbi_cm_id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr,
			int *mask);

int vbi_cm_connect(struct vbi_cm_id *id, const struct cm_parameters *parameters);
/* With NULL it answers CONNECT_RESPONSE, and so completes the connection. */
int vbi_cm_accept(struct vbi_cm_id *id, const struct cm_parameters *parameters);
/* `reason` is an enum cm_reject_reason, or 0 for CM_REJECT_BY_PROGRAM. */
int vbi_cm_reject(struct vbi_cm_id *id, const void *private_data, uint8_t length, uint8_t reason);
int vbi_cm_notify(struct vbi_cm_id *id, enum ibv_event_type event);
int vbi_cm_disconnect(struct vbi_cm_id *id);

/* Multicast */

/* `*group` gets a number that no other membership of the session has. */
int vbi_cm_join(struct vbi_cm_id *id, const union cm_address *address, bool send_only, uint64_t tag,
		uint32_t *group);
/* `events` is as for vbi_cm_destroy_id(). A membership's events count for its identifier too. */
int vbi_cm_leave(struct vbi_cm_channel *channel, uint32_t group, uint32_t *events);
