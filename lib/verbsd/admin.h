/* SPDX-License-Identifier: MIT */
/*
 * libverbsd for operators and orchestrators: who holds what. It is for root and the daemon's user.
 *
 * Calls return 0 (or a count) on success, and a negative errno on failure; vb_last_error() then
 * says why. One thread at a time may use a connection. A daemon that does not answer within 30
 * seconds gives -ETIMEDOUT, and the connection is then over.
 *
 * The library allocates the structs of a listing, and later releases add members at their ends.
 * `size` says how much of the struct this library has. What a call returns outlives the connection,
 * and the calls that free it take NULL. Times are microseconds since 1970, UTC.
 *
 * Text that is marked "untrusted" may hold any byte that a client chose. Escape it to show it.
 */
#ifndef VERBSD_ADMIN_H
#define VERBSD_ADMIN_H

#include <sys/types.h>
#include <verbsd/tenant.h>

#ifdef __cplusplus
extern "C" {
#endif

struct vb_admin;

/* `socket` is the admin socket. NULL means "admin" beside the one that vb_connect() would use. */
int vb_admin_connect(const char *socket, struct vb_admin **admin);
/* Takes NULL. */
void vb_admin_disconnect(struct vb_admin *admin);

/* Listings return how many entries there are. A list ends with NULL. */

/* As the workers count it. What remote peers read and write is not seen. */
struct vb_traffic {
	size_t size;
	/* Sends, writes, reads and atomics that were started, and their bytes. */
	uint64_t sent_messages;
	uint64_t sent_bytes;
	/* Receives that completed. */
	uint64_t received_messages;
	uint64_t received_bytes;
};

/* Sessions */

struct vb_session_info {
	size_t size;
	uint64_t id;
	const char *tenant;
	/*
	 * Of the process that connected, in the daemon's namespaces. The pid may be 0. A held
	 * session with no program attached has the uid (uid_t)-1.
	 */
	uid_t uid;
	pid_t pid;
	/* Both are untrusted, and empty if the daemon could not read them. */
	const char *process;
	const char *cgroup;
	pid_t worker_pid;
	/* 1 if its user would no longer get this tenant. */
	int stale;
	uint64_t started_usec;
	const struct vb_amounts *used;
	const struct vb_traffic *traffic;
};

/* Oldest first. A session that starts or ends during the call may be listed or not. */
int vb_admin_list_sessions(struct vb_admin *admin, struct vb_session_info ***list);
void vb_admin_free_sessions(struct vb_session_info **list);

/* Tenants */

/* A key whose value is a list: "devices" with "rxe0" and "mlx5_0:2", or "peers" with "any". */
struct vb_setting {
	size_t size;
	const char *key;
	/* Ends with NULL. */
	const char *const *values;
};

struct vb_refusal_count {
	size_t size;
	/* The configuration key that forbade them, such as "max_qps". Empty for all others. */
	const char *key;
	uint64_t count;
};

/* Users or groups, with both ends. Everyone is 0 to 4294967294. It has no size, and never grows. */
struct vb_id_range {
	uint32_t first;
	uint32_t last;
};

struct vb_tenant_info {
	size_t size;
	const char *name;
	const struct vb_amounts *limits;
	const struct vb_amounts *used;
	const struct vb_rates *rates;
	/* These two include the sessions that have ended. */
	const struct vb_traffic *traffic;
	/* Ends with NULL. Counts of 0 are left out. */
	const struct vb_refusal_count *const *refusals;
	const uid_t *users;
	size_t n_users;
	const gid_t *groups;
	size_t n_groups;
	/* Its view and its reach: devices, gid, cpus, peers and so on. Ends with NULL. */
	const struct vb_setting *const *settings;
	/* 1 if a reload has removed it. It admits nobody, and lasts as long as its sessions. */
	int removed;
	/* 1 if it is a provision. */
	int provision;
	/* The tenant whose `used` and `traffic` include this provision's, or NULL. */
	const char *parent;
	/* Its members beside `users` and `groups`. */
	const struct vb_id_range *user_ranges;
	size_t n_user_ranges;
	const struct vb_id_range *group_ranges;
	size_t n_group_ranges;
	/* How many of `refusals` have VB_ORIGIN_PROGRAM, and VB_ORIGIN_COMPLETION. */
	uint64_t program_refusals;
	uint64_t error_completions;
	/* What it has through the connection manager now. Each end of a connection counts. */
	uint64_t listeners;
	uint64_t connections;
	/* The connection requests that verbsd has rejected without telling a program. */
	uint64_t rejected_requests;
};

/* In the order of the configuration, and then the provisions and those that were removed. */
int vb_admin_list_tenants(struct vb_admin *admin, struct vb_tenant_info ***list);
void vb_admin_free_tenants(struct vb_tenant_info **list);

/*
 * The tenant that a process would get, or -ENOENT if none. `groups` are its effective and
 * supplementary ones, at most 8192.
 */
int vb_admin_match_tenant(struct vb_admin *admin, uid_t uid, const gid_t *groups, size_t n_groups,
			  struct vb_tenant_info **tenant);
void vb_admin_free_tenant(struct vb_tenant_info *tenant);

/* A session's objects */

enum vb_kind {
	VB_KIND_CONTEXT = 1,
	VB_KIND_TD = 2,
	VB_KIND_PD = 3, /* A protection domain or a parent domain. */
	VB_KIND_BUFFER = 4,
	VB_KIND_MR = 5,
	VB_KIND_CHANNEL = 6,
	VB_KIND_CQ = 7,
	VB_KIND_SRQ = 8,
	VB_KIND_QP = 9,
	VB_KIND_AH = 10,
	VB_KIND_MW = 11,
	VB_KIND_CM_CHANNEL = 12,
	VB_KIND_CM_ID = 13,
};

/* "context", "td", "qp" and so on. NULL for a kind that the library does not know. */
const char *vb_kind_str(enum vb_kind kind);

/* How far an identifier of the connection manager has got. */
enum vb_cm_state {
	VB_CM_STATE_IDLE = 1,
	VB_CM_STATE_BOUND = 2,
	VB_CM_STATE_LISTENING = 3,
	VB_CM_STATE_RESOLVING = 4, /* Until it connects. */
	VB_CM_STATE_REQUESTED = 5, /* A connection request that has not been answered. */
	VB_CM_STATE_CONNECTING = 6,
	VB_CM_STATE_CONNECTED = 7,
	VB_CM_STATE_ENDED = 8, /* It was disconnected or rejected, or could not connect. */
	VB_CM_STATE_STOPPED = 9, /* It has lost its device, or something that the tenant had. */
};

/*
 * A member that a kind does not have is 0 or NULL. All of it is the word of the session's worker,
 * which reads from the client: a handle may name nothing, and parents may form a circle.
 */
struct vb_object_info {
	size_t size;
	uint32_t handle;
	enum vb_kind kind;
	/* What it was made from: a context or a PD. */
	uint32_t parent;
	enum vb_support support;
	/* Of a context. Untrusted. */
	const char *device;
	/* Of a buffer or an MR. An implicit MR has 0 and UINT64_MAX. */
	uint64_t address;
	uint64_t length;
	/* Of an MR: enum ibv_access_flags. */
	uint32_t access;
	/* The thread domain of a parent domain. */
	uint32_t td;
	/* What a CQ or an SRQ holds, or a QP's send queue. */
	uint32_t depth;
	/* Of a QP. */
	uint32_t qp_num;
	enum ibv_qp_type qp_type;
	enum ibv_qp_state qp_state;
	uint32_t send_cq;
	uint32_t recv_cq;
	uint32_t srq;
	/* Sends that wait for the tenant's rates. */
	uint32_t throttled;
	/* Of a connected QP or an address handle. The port is the device's own number for it. */
	uint32_t port;
	uint32_t peer_lid;
	const union ibv_gid *peer_gid;
	uint32_t peer_qp_num;
	/* What a held session keeps it under, or NULL. Untrusted. */
	const char *name;
	/* Of an MR. A dma-buf MR has this alone, and the address 0. */
	uint64_t iova;
	/* Of a memory window. */
	enum ibv_mw_type mw_type;
	/*
	 * Of an identifier, which also has `qp_type`, and `device` and `port` once it is on a
	 * device. An IP address is given as RoCE's GID, so one of IPv4 starts with ::ffff:.
	 */
	enum vb_cm_state cm_state;
	const union ibv_gid *local_address;
	const union ibv_gid *peer_address;
	uint32_t local_port;
	uint32_t peer_port;
	/* The handle of the QP that it connects. */
	uint32_t qp;
	/* Of a listener: the connection requests that its program has not taken. */
	uint32_t waiting_requests;
};

/*
 * A parent may come after its children. -ENOENT if there is no such session, and -ETIMEDOUT if its
 * worker does not answer; the connection then goes on.
 */
int vb_admin_list_objects(struct vb_admin *admin, uint64_t session, struct vb_object_info ***list);
void vb_admin_free_objects(struct vb_object_info **list);

/* Refusals */

enum vb_origin {
	/* The daemon turned down a request or a connection. */
	VB_ORIGIN_DAEMON = 0,
	/* The client says that it refused its program something. Nothing vouches for that. */
	VB_ORIGIN_PROGRAM = 1,
	/* A work request ended in an error completion. */
	VB_ORIGIN_COMPLETION = 2,
};

struct vb_refusal_info {
	size_t size;
	/* It counts up from 1. */
	uint64_t id;
	uint64_t time_usec;
	/* NULL for a user who is in no tenant. */
	const char *tenant;
	/* 0 if the session itself was refused. */
	uint64_t session;
	/* As in struct vb_session_info. */
	uid_t uid;
	pid_t pid;
	const char *process;
	const char *cgroup;
	/* A positive errno. */
	int error;
	/* The sentence that the client got. Untrusted. */
	const char *reason;
	/* The configuration key that forbade it, such as "max_qps" or "peers", or NULL. */
	const char *key;
	/* The key's value, if it is a quota or a rate. */
	uint64_t limit;
	/* What the tenant held, and how much more was asked for. `asked` is 0 but for a quota. */
	uint64_t used;
	uint64_t asked;
	enum vb_origin origin;
};

/*
 * Oldest first: the last 128 of each tenant and origin, and of users in no tenant. A NULL `tenant`
 * means all. -ENOENT if there is no such tenant.
 */
int vb_admin_list_refusals(struct vb_admin *admin, const char *tenant,
			   struct vb_refusal_info ***list);
void vb_admin_free_refusals(struct vb_refusal_info **list);

/* Changes */

/*
 * These end sessions at once, and return how many when all that they held is back. Their users may
 * connect again. -ENOENT if there is no such session or tenant.
 */
int vb_admin_revoke_session(struct vb_admin *admin, uint64_t session);
int vb_admin_revoke_tenant(struct vb_admin *admin, const char *tenant);

/*
 * If the files have an error, nothing has changed, and vb_last_error() names the file and the line.
 * After -ETIMEDOUT the reload may still take effect.
 */
int vb_admin_reload(struct vb_admin *admin);

/* Provisions: tenants that an orchestrator makes, each with a socket of its own. */

/* Of a document, in bytes. See verbsd-provision(5). */
#define VB_PROVISION_MAX_DOCUMENT 32768

struct vb_provision_info {
	size_t size;
	/* It is listed among the tenants too, under this name. */
	const char *name;
	/* The tenant that its use also counts against, or NULL. */
	const char *tenant;
	/* The only user who is let in. (uid_t)-1 lets in whoever reaches the socket. */
	uid_t user;
	/* Programs that are connected or attached. */
	uint32_t clients;
	/* Absolute paths: what to mount, and the socket in it. */
	const char *directory;
	const char *socket;
	uint64_t created_usec;
	/* Both are 0 without a ttl. `expires_usec` is also 0 while it has a client. */
	uint64_t ttl_usec;
	uint64_t expires_usec;
	/* The id of its held session or 0, and 1 if a program is attached to that. */
	uint64_t held_session;
	int attached;
	/* A sentence if it admits nobody or has lost its objects, and otherwise NULL. Untrusted. */
	const char *trouble;
	/* The document in force, as JSON that can be applied again. NULL in a list. */
	const char *document;
	/* Sentences on devices and CPUs that the host lacks. Ends with NULL. Empty in a list. */
	const char *const *warnings;
};

enum vb_provision_change {
	VB_PROVISION_UNCHANGED = 0,
	VB_PROVISION_CREATED = 1,
	VB_PROVISION_UPDATED = 2,
};

/*
 * Makes or changes a provision, all or nothing, and returns an enum vb_provision_change when its
 * socket and its objects are ready. That may take 10 minutes. `length` counts no NUL, and
 * `provision` may be NULL. A refusal starts with the path of the field that caused it, if one did.
 */
int vb_admin_apply_provision(struct vb_admin *admin, const char *document, size_t length,
			     struct vb_provision_info **provision);

/* -ENOENT if there is no such provision. */
int vb_admin_query_provision(struct vb_admin *admin, const char *name,
			     struct vb_provision_info **provision);
void vb_admin_free_provision(struct vb_provision_info *provision);

int vb_admin_list_provisions(struct vb_admin *admin, struct vb_provision_info ***list);
void vb_admin_free_provisions(struct vb_provision_info **list);

/* Ends its sessions, and returns 1 when all that they held is back, or 0 if there was none. */
int vb_admin_delete_provision(struct vb_admin *admin, const char *name);

/* Faults in soft devices */

enum vb_fault_kind {
	VB_FAULT_LINK_DOWN = 1, /* Nothing is sent or received, and the port stays active. */
	VB_FAULT_PORT_DOWN = 2, /* The same, but the port is down and says so. */
	VB_FAULT_FAIL_REGISTRATIONS = 3, /* The next `count` fail with ENOMEM. */
	VB_FAULT_FAIL_COMPLETIONS = 4, /* The next `count` work requests end with `status`. */
	VB_FAULT_DELAY = 5, /* What is in a send queue starts `delay_usec` late. */
	VB_FAULT_VANISH = 6, /* The device is removed. */
	VB_FAULT_REJECT_CONNECTIONS = 7, /* The next `count` connection requests are rejected. */
	VB_FAULT_TIMEOUT_CONNECTIONS = 8, /* The next `count` connection requests get no answer. */
	VB_FAULT_PEER_VANISH = 9, /* Connections that were made by address lose their peers. */
};

/* "link-down", "port-down" and so on. NULL for a kind that the library does not know. */
const char *vb_fault_kind_str(enum vb_fault_kind kind);

/* Make one with VB_FAULT(). A member that its kind does not have is 0. */
struct vb_fault {
	size_t size;
	/* The daemon's number for it. */
	uint64_t id;
	enum vb_fault_kind kind;
	/* NULL means the only soft device. */
	const char *device;
	/* At most one of the two. With neither, it is for every session. */
	uint64_t session;
	const char *tenant;
	/* For all those sessions together; 0 means 1. In a listing, how many are left. */
	uint32_t count;
	/* 0 means IBV_WC_GENERAL_ERR. */
	enum ibv_wc_status status;
	uint64_t delay_usec;
};

#define VB_FAULT(...) VB_SIZED_(vb_fault, __VA_ARGS__)

/*
 * Returns when the fault is in force. It replaces one of the same kind, device and aim. `id` may
 * be NULL. -EOPNOTSUPP if the device is not a soft one.
 */
int vb_admin_set_fault(struct vb_admin *admin, const struct vb_fault *fault, uint64_t *id);

/*
 * Clears those that have the pattern's id, kind, device, session and tenant, where it gives one.
 * NULL matches all. Returns how many, once they are out of force.
 */
int vb_admin_clear_faults(struct vb_admin *admin, const struct vb_fault *pattern);

/* Oldest first. */
int vb_admin_list_faults(struct vb_admin *admin, struct vb_fault ***list);
void vb_admin_free_faults(struct vb_fault **list);

/* The daemon itself */

struct vb_daemon_info {
	size_t size;
	const char *version;
	pid_t pid;
	uid_t uid;
	/* The effective group, and then the supplementary ones. */
	const gid_t *groups;
	size_t n_groups;
	/* RLIMIT_MEMLOCK and RLIMIT_NOFILE. No limit is UINT64_MAX. */
	uint64_t memlock_limit;
	uint64_t descriptor_limit;
	/* 1 if its workers have CAP_IPC_LOCK, so that `memlock_limit` does not bind them. */
	int memlock_exempt;
	const char *config_path;
	uint64_t started_usec;
	/* When the configuration in force was read. */
	uint64_t loaded_usec;
	/* Connections that were refused because their user is in no tenant. */
	uint64_t denied;
	/* What the operator should mend, as sentences that may quote a file. Ends with NULL. */
	const char *const *warnings;
};

int vb_admin_query_daemon(struct vb_admin *admin, struct vb_daemon_info **daemon);
void vb_admin_free_daemon(struct vb_daemon_info *daemon);

#ifdef __cplusplus
}
#endif

#endif
