/* SPDX-License-Identifier: MIT */
/*
 * What a connection manager must do: the kernel's, or the soft device's.
 *
 * Each operation is a command of <rdma/rdma_user_cm.h>, with its states and its errnos, and returns
 * 0 or a negative errno. Ports and GID indices are the device's own. A manager knows nothing of
 * tenants, channels or backlogs. It has one queue of events, which the worker empties as they come.
 */
#pragma once

#include "proto/cm.h"

/* The kernel's default for net.rdma_ucm.max_backlog. */
#define CM_MAX_BACKLOG 1024

struct cm {
	const struct cm_ops *ops;
	/* Readable while an event waits. */
	int fd;
};

struct cm_event {
	Vb__CmEventType type;
	int status;
	/*
	 * The `owner` of the identifier. For CONNECT_REQUEST it is the listener's, and for the two
	 * events of multicast it is the one that was given to `join`.
	 */
	uint64_t owner;
	/*
	 * For CONNECT_REQUEST, a new identifier, which is the caller's to destroy. It gets no
	 * events until it has been accepted.
	 */
	uint32_t id;
	struct cm_parameters parameters;
	/* For ESTABLISHED and MULTICAST_JOIN of a UD identifier. Otherwise its port is 0. */
	struct ibv_ah_attr ah_attr;
};

/* The kernel's RDMA_OPTION_ID_*. */
enum cm_option {
	CM_OPTION_TYPE_OF_SERVICE,
	CM_OPTION_REUSE_ADDRESS,
	CM_OPTION_FAMILY_ONLY,
	CM_OPTION_ACK_TIMEOUT,
};

struct cm_ops {
	/* Destroys the identifiers that are left, and frees the manager. */
	void (*close)(struct cm *cm);
	/* -EAGAIN if none waits. */
	int (*take_event)(struct cm *cm, struct cm_event *event);

	/* `owner` is not 0. `type` agrees with the port space. */
	int (*create_id)(struct cm *cm, enum cm_port_space space, enum ibv_qp_type type,
			 uint64_t owner, uint32_t *id);
	/* Disconnects, rejects or leaves as needed, and drops the identifier's waiting events. */
	int (*destroy_id)(struct cm *cm, uint32_t id);
	int (*query_route)(struct cm *cm, uint32_t id, struct cm_route *route);
	/* -EINVAL if the identifier's state has no attributes for `attr->qp_state`. */
	int (*init_qp_attr)(struct cm *cm, uint32_t id, struct ibv_qp_attr *attr, int *mask);
	int (*set_option)(struct cm *cm, uint32_t id, enum cm_option option, uint8_t value);
	/* In place of `resolve_route`. ROUTE_RESOLVED follows. */
	int (*set_path)(struct cm *cm, uint32_t id, const struct ibv_path_record *path);

	int (*bind)(struct cm *cm, uint32_t id, const union cm_address *address);
	/* `source` may be AF_UNSPEC. */
	int (*resolve_address)(struct cm *cm, uint32_t id, const union cm_address *source,
			       const union cm_address *destination, uint32_t timeout_ms);
	int (*resolve_route)(struct cm *cm, uint32_t id, uint32_t timeout_ms);
	/* `backlog` bounds the requests that wait in the manager's own queue. */
	int (*listen)(struct cm *cm, uint32_t id, uint32_t backlog);

	int (*connect)(struct cm *cm, uint32_t id, const struct cm_parameters *parameters);
	/* With NULL parameters it confirms a CONNECT_RESPONSE, and `owner` does not count. */
	int (*accept)(struct cm *cm, uint32_t id, const struct cm_parameters *parameters,
		      uint64_t owner);
	int (*reject)(struct cm *cm, uint32_t id, enum cm_reject_reason reason,
		      const uint8_t *private_data, uint8_t private_data_len);
	int (*disconnect)(struct cm *cm, uint32_t id);
	int (*notify)(struct cm *cm, uint32_t id, enum ibv_event_type event);

	int (*join)(struct cm *cm, uint32_t id, const union cm_address *address, bool send_only,
		    uint64_t owner, uint32_t *group);
	/* Drops the membership's waiting events. */
	int (*leave)(struct cm *cm, uint32_t group);
};
