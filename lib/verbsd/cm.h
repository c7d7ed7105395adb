/* SPDX-License-Identifier: MIT */
/*
 * The connection manager, which connects QPs by IP address as the kernel's rdma_cm does. The
 * states, the errnos and the order of events are the kernel's.
 *
 * An identifier is a listener or one end of a connection. Its events come through an event channel.
 * Both belong to the session. The drop-in builds librdmacm's device node on these calls. Like
 * private.h, this header is not installed, and changes freely.
 */
#pragma once

#include <infiniband/sa.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <verbsd/verbsd.h>

struct vbi_cm_channel;
struct vbi_cm_id;

#define VBI_CM_MAX_PRIVATE_DATA 256
/* A primary path and an alternate one. */
#define VBI_CM_MAX_PATHS 2

/* What is known of an identifier so far. The rest is zeroes. */
struct vbi_cm_route {
	struct sockaddr_storage source, destination;
	/* The same two ends as AF_IB addresses, with their GIDs. */
	struct sockaddr_storage source_gid, destination_gid;
	/* Empty while it is bound to no device. */
	char device[IBV_SYSFS_NAME_MAX];
	__be64 guid;
	uint8_t port;
	__be16 pkey;
	unsigned int n_paths;
	struct ibv_sa_path_rec paths[VBI_CM_MAX_PATHS];
};

/* What one end tells the other in a request, an answer or a rejection. */
struct vbi_cm_param {
	uint32_t qp_num, qkey;
	uint8_t responder_resources, initiator_depth, flow_control, retry_count, rnr_retry_count;
	bool has_srq;
	uint32_t ece_vendor_id, ece_options;
	uint8_t private_data_length;
	uint8_t private_data[VBI_CM_MAX_PRIVATE_DATA];
};

/* The numbers are those of librdmacm's RDMA_CM_EVENT_*. */
enum vbi_cm_event_type {
	VBI_CM_ADDR_RESOLVED,
	VBI_CM_ADDR_ERROR,
	VBI_CM_ROUTE_RESOLVED,
	VBI_CM_ROUTE_ERROR,
	VBI_CM_CONNECT_REQUEST,
	VBI_CM_CONNECT_RESPONSE,
	VBI_CM_CONNECT_ERROR,
	VBI_CM_UNREACHABLE,
	VBI_CM_REJECTED,
	VBI_CM_ESTABLISHED,
	VBI_CM_DISCONNECTED,
	VBI_CM_DEVICE_REMOVAL,
	VBI_CM_MULTICAST_JOIN,
	VBI_CM_MULTICAST_ERROR,
	VBI_CM_ADDR_CHANGE,
	VBI_CM_TIMEWAIT_EXIT,
};

struct vbi_cm_event {
	enum vbi_cm_event_type type;
	/* A negative errno, or for VBI_CM_REJECTED the reason's number in the IBTA's list. */
	int status;
	/* A connection request brings a new identifier, which the caller must destroy. */
	struct vbi_cm_id *id, *listener;
	/* The tag of the listener or the multicast group, if it is about one, or else of `id`. */
	uint64_t tag;
	/* A datagram identifier's events have `ah_attr` too. */
	bool is_datagram;
	struct vbi_cm_param param;
	struct ibv_ah_attr ah_attr;
	/* Why verbsd itself failed the operation, with the cure. Empty if it did not. */
	char reason[512];
};

/* Event channels */

int vbi_cm_create_channel(struct vb_session *session, struct vbi_cm_channel **channel);
/* Destroys the identifiers that are left on it. A thread that waits on it gets -ECANCELED. */
int vbi_cm_destroy_channel(struct vbi_cm_channel *channel);
/* Readable when an event waits, or the session has ended. It may be made non-blocking. */
int vbi_cm_channel_fd(const struct vbi_cm_channel *channel);

/* Waits as read() on the descriptor would: it may give -EAGAIN or -EINTR, and can be cancelled. */
int vbi_cm_get_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event);
/* Never waits, and gives -EAGAIN if there is no event. */
int vbi_cm_take_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event);

/* Identifiers */

/* `port_space` is an RDMA_PS_*. The tag is the caller's own word, which events give back. */
int vbi_cm_create_id(struct vbi_cm_channel *channel, uint16_t port_space, enum ibv_qp_type qp_type,
		     uint64_t tag, struct vbi_cm_id **id);
/*
 * Drops its unread events, and rejects a listener's unread requests. `events`, which may be NULL,
 * gets the number of events that have been given out for it. A request counts for its listener.
 */
int vbi_cm_destroy_id(struct vbi_cm_id *id, uint32_t *events);
/* Its unread events move with it. */
int vbi_cm_migrate_id(struct vbi_cm_id *id, struct vbi_cm_channel *to, uint32_t *events);

/* A request's identifier starts with the tag 0. */
void vbi_cm_set_tag(struct vbi_cm_id *id, uint64_t tag);
/* A number below 2^31 that no other identifier of the session has now, and the way back. */
uint32_t vbi_cm_id_number(const struct vbi_cm_id *id);
struct vbi_cm_id *vbi_cm_find_id(struct vbi_cm_channel *channel, uint32_t number);

/* As of the last call or event. It asks nothing of the daemon. */
void vbi_cm_get_route(struct vbi_cm_id *id, struct vbi_cm_route *route);

/* `level` and `name` are an RDMA_OPTION_*, and the value is what rdma_set_option() takes. */
int vbi_cm_set_option(struct vbi_cm_id *id, uint32_t level, uint32_t name, const void *value,
		      size_t size);

/* An address is AF_INET, AF_INET6 or AF_IB. A source may be NULL. */
int vbi_cm_bind(struct vbi_cm_id *id, const struct sockaddr *address);
int vbi_cm_listen(struct vbi_cm_id *id, int backlog);
int vbi_cm_resolve_addr(struct vbi_cm_id *id, const struct sockaddr *source,
			const struct sockaddr *destination, uint32_t timeout_ms);
int vbi_cm_resolve_route(struct vbi_cm_id *id, uint32_t timeout_ms);

/* What to give vb_modify_qp() to bring the identifier's QP to `state`. */
int vbi_cm_init_qp_attr(struct vbi_cm_id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr,
			int *mask);

int vbi_cm_connect(struct vbi_cm_id *id, const struct vbi_cm_param *param);
/* A NULL `param` answers VBI_CM_CONNECT_RESPONSE, and so completes the connection. */
int vbi_cm_accept(struct vbi_cm_id *id, const struct vbi_cm_param *param);
/* The reason 0 stands for 28, "consumer defined". */
int vbi_cm_reject(struct vbi_cm_id *id, const void *private_data, uint8_t length, uint8_t reason);
int vbi_cm_notify(struct vbi_cm_id *id, enum ibv_event_type event);
int vbi_cm_disconnect(struct vbi_cm_id *id);
