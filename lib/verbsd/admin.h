/* SPDX-License-Identifier: MIT */
/*
 * libverbsd for operators and orchestrators: who holds what. It is for root and the daemon's user.
 *
 * Calls return 0 (or a count) on success, and a negative errno on failure; vb_last_error() then
 * says why. One thread at a time may use a connection. A daemon that does not answer within 30
 * seconds gives -ETIMEDOUT, and the connection is then over.
 *
 * The library allocates the structs of a listing, and later releases add members at their ends.
 * `size` says how much of the struct this library has.
 */
#ifndef VERBSD_ADMIN_H
#define VERBSD_ADMIN_H

#include <sys/types.h>
#include <verbsd/verbsd.h>

#ifdef __cplusplus
extern "C" {
#endif

struct vb_admin;

/* `socket` is the admin socket. NULL means "admin" beside the one that vb_connect() would use. */
int vb_admin_connect(const char *socket, struct vb_admin **admin);
/* Takes NULL. */
void vb_admin_disconnect(struct vb_admin *admin);

/* What a tenant's limits count. */

enum vb_quota {
	VB_QUOTA_SESSIONS = 0,
	VB_QUOTA_CONTEXTS = 1,
	VB_QUOTA_THREADS = 2,
	VB_QUOTA_PDS = 3,
	VB_QUOTA_MRS = 4,
	VB_QUOTA_CQS = 5,
	VB_QUOTA_CHANNELS = 6,
	VB_QUOTA_QPS = 7,
	VB_QUOTA_SRQS = 8,
	VB_QUOTA_AHS = 9,
	VB_QUOTA_BUFFERS = 10,
	VB_QUOTA_MEMORY = 11,
	VB_QUOTA_PINNED = 12,
	VB_QUOTA_ODP = 13,
};

/* "qps", whose key in the configuration is max_qps, and so on. NULL past the last quota. */
const char *vb_quota_str(enum vb_quota quota);
/* 1 if it counts bytes, and 0 if it counts objects. */
int vb_quota_is_bytes(enum vb_quota quota);

/* An amount for each quota. */
struct vb_amounts;

/* 0 for a quota that the library or the daemon does not know. */
uint64_t vb_amount(const struct vb_amounts *amounts, enum vb_quota quota);

/* Listings return how many entries there are. A list ends with NULL, and outlives `admin`. */

struct vb_session_info {
	size_t size;
	uint64_t id;
	const char *tenant;
	/* Of the process that connected, in the daemon's namespaces. The pid may be 0. */
	uid_t uid;
	pid_t pid;
	/* The client chose these bytes, so escape them before you show them. It may be empty. */
	const char *process;
	pid_t worker_pid;
	/* Microseconds since 1970, UTC. */
	uint64_t started_usec;
	const struct vb_amounts *held;
};

/* Oldest first. A session that starts or ends during the call may be listed or not. */
int vb_admin_list_sessions(struct vb_admin *admin, struct vb_session_info ***list);
void vb_admin_free_sessions(struct vb_session_info **list);

struct vb_tenant_info {
	size_t size;
	const char *name;
	const struct vb_amounts *limits;
	const struct vb_amounts *used;
};

/* In the order of the configuration. */
int vb_admin_list_tenants(struct vb_admin *admin, struct vb_tenant_info ***list);
void vb_admin_free_tenants(struct vb_tenant_info **list);

#ifdef __cplusplus
}
#endif

#endif
