/* SPDX-License-Identifier: MIT */
/*
 * libverbsd: RDMA verbs through the verbsd daemon.
 *
 * vb_X does what ibv_X does. Calls return 0 (or a count) on success, and a negative errno on
 * failure; vb_last_error() then says why. A call that fails changes nothing and leaves its
 * outputs alone. Once the session has ended, calls return -ECONNRESET, and objects and memory stay
 * valid until vb_disconnect().
 *
 * Every call is thread-safe, except on the objects of a thread domain. A session belongs to the
 * process that made it: a child of fork() has neither its rings nor its buffers.
 *
 * A query that fills a struct of verbs takes that struct's size, because those structs grow.
 */
#ifndef VERBSD_VERBSD_H
#define VERBSD_VERBSD_H

#include <infiniband/verbs.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct vb_session;
struct vb_device;
struct vb_context;
struct vb_td;
struct vb_pd;
struct vb_mr;
struct vb_channel;
struct vb_cq;
struct vb_srq;
struct vb_qp;
struct vb_listener;
struct vb_connection;

/*
 * Our structs carry their own size, which the VB_*_ATTR macros fill in. Zeroes are defaults.
 *
 * In C++ the result is a temporary, which has no address: keep it in a variable, and give the
 * members in their order.
 */
#ifdef __cplusplus
#define VB_SIZED_(type, ...) (type{ .size = sizeof(type), __VA_ARGS__ })
#else
#define VB_SIZED_(type, ...) ((struct type){ .size = sizeof(struct type), __VA_ARGS__ })
#endif

/* Errors */

/* Why this thread's last failed call failed, as a sentence. Valid until the next one fails. */
const char *vb_last_error(void);

/* Sessions */

#define VB_DEFAULT_SOCKET "/run/verbsd/socket"

/* A NULL `socket` means $VERBSD_SOCKET, or else VB_DEFAULT_SOCKET. */
int vb_connect(const char *socket, struct vb_session **session);

/* Frees every object and buffer, and returns when the tenant has them back. Takes NULL. */
void vb_disconnect(struct vb_session *session);

/* Reports POLLHUP when the session ends. Poll it with no events, and do not read it. */
int vb_session_fd(const struct vb_session *session);

/* -ECONNRESET if it has ended, and vb_last_error() says why. Polls notice within 20 ms anyway. */
int vb_check_session(struct vb_session *session);

/* Devices */

/* Returns how many there are. The list ends with NULL, and outlives the session. */
int vb_get_device_list(struct vb_session *session, struct vb_device ***list);
void vb_free_device_list(struct vb_device **list);

const char *vb_device_name(const struct vb_device *device);
__be64 vb_device_guid(const struct vb_device *device);
/* -1 if it has none. */
int vb_device_numa_node(const struct vb_device *device);
/* IBV_NODE_RNIC for iWARP, whose QPs connect only by address. */
enum ibv_node_type vb_device_node_type(const struct vb_device *device);
/* 1 for a soft device, which reaches only the sessions of the same daemon. */
int vb_device_is_soft(const struct vb_device *device);

/*
 * A NULL `name` means the first device that has an active port, or else the first. iWARP devices
 * come last.
 */
int vb_open_device(struct vb_session *session, const char *name, struct vb_context **context);
/* Destroys the objects that are left in it. */
int vb_close_device(struct vb_context *context);
const struct vb_device *vb_context_device(const struct vb_context *context);
int vb_context_comp_vectors(const struct vb_context *context);

/* What works through verbsd, natively or not, within the tenant's limits. */
int vb_query_device(struct vb_context *context, struct ibv_device_attr_ex *attr, size_t size);
int vb_query_port(struct vb_context *context, uint8_t port, struct ibv_port_attr *attr,
		  size_t size);

/* For an empty slot, the first gives zeroes and the second -ENODATA. */
int vb_query_gid(struct vb_context *context, uint8_t port, uint32_t index, union ibv_gid *gid);
int vb_query_gid_ex(struct vb_context *context, uint8_t port, uint32_t index,
		    struct ibv_gid_entry *entry, size_t size);
/* The entries in use on every port. Returns how many, or -EINVAL if they do not fit. */
int vb_query_gid_table(struct vb_context *context, struct ibv_gid_entry *entries,
		       size_t max_entries, size_t entry_size);
/* Returns the index that vb_connect_qp() uses: RoCE v2 and routable, if there is one. */
int vb_query_best_gid(struct vb_context *context, uint8_t port);
int vb_query_pkey(struct vb_context *context, uint8_t port, uint32_t index, __be16 *pkey);
/* The `raw_clock` of ibv_query_rt_values_ex(): the device's clock, as a raw timestamp counts it. */
int vb_query_clock(struct vb_context *context, struct timespec *raw_clock);

/* Native and emulated features */

enum vb_support {
	VB_ABSENT = 0,
	VB_EMULATED = 1, /* verbsd provides it. */
	VB_NATIVE = 2, /* The device provides it. */
};

enum vb_feature {
	VB_FEATURE_THREAD_DOMAIN = 0,
	VB_FEATURE_PARENT_DOMAIN = 1,
	VB_FEATURE_ODP = 2,
	VB_FEATURE_IMPLICIT_ODP = 3,
	VB_FEATURE_PREFETCH = 4,
	VB_FEATURE_DATA_IN_ORDER = 5,
	VB_FEATURE_ATOMICS = 6,
	VB_FEATURE_SRQ = 7,
};

/* Returns an enum vb_support. */
int vb_query_feature(struct vb_context *context, enum vb_feature feature);

/* "native", "emulated" or "absent". */
const char *vb_support_str(enum vb_support support);
/* "thread_domain" and so on. NULL past the last feature. */
const char *vb_feature_str(enum vb_feature feature);

/* An object is native if the device does all that was asked of it. */
enum vb_support vb_td_support(const struct vb_td *td);
enum vb_support vb_pd_support(const struct vb_pd *pd);
enum vb_support vb_mr_support(const struct vb_mr *mr);
enum vb_support vb_cq_support(const struct vb_cq *cq);
enum vb_support vb_srq_support(const struct vb_srq *srq);
enum vb_support vb_qp_support(const struct vb_qp *qp);

/* Domains */

int vb_alloc_pd(struct vb_context *context, struct vb_pd **pd);
/* Frees a parent domain too. */
int vb_dealloc_pd(struct vb_pd *pd);

/*
 * A thread domain has a ring and a daemon thread of its own, and its QPs, SRQs and CQs take no
 * lock: one thread at a time may use them. With VERBSD_DEBUG=threads in the environment at
 * vb_connect(), a second thread that posts or polls gets -EDEADLK.
 */
int vb_alloc_td(struct vb_context *context, struct vb_td **td);
int vb_dealloc_td(struct vb_td *td);

/* What a parent domain's callbacks are asked for: a driver id in the high half, as in verbs. */
#define VB_RESOURCE_(code) ((uint64_t)0x7662 << 32 | (code))
#define VB_RESOURCE_QP VB_RESOURCE_(1)
#define VB_RESOURCE_SRQ VB_RESOURCE_(2)
#define VB_RESOURCE_CQ VB_RESOURCE_(3)
#define VB_RESOURCE_SEND_QUEUE VB_RESOURCE_(4)
#define VB_RESOURCE_RECV_QUEUE VB_RESOURCE_(5)

struct vb_parent_domain_attr {
	size_t size;
	struct vb_td *td;
	/*
	 * Both or neither. They supply the memory that the library keeps for the domain's QPs, SRQs
	 * and CQs. `alloc` returns aligned memory, zeroed or not; or NULL, to fail the creation; or
	 * IBV_ALLOCATOR_USE_DEFAULT. `size` is a multiple of `alignment`.
	 */
	void *(*alloc)(struct vb_pd *domain, void *pd_context, size_t size, size_t alignment,
		       uint64_t resource_type);
	void (*free)(struct vb_pd *domain, void *pd_context, void *pointer, uint64_t resource_type);
	void *pd_context;
};
#define VB_PARENT_DOMAIN_ATTR(...) VB_SIZED_(vb_parent_domain_attr, __VA_ARGS__)

/* The result is accepted wherever a PD is, and shares the keys of `pd`. */
int vb_alloc_parent_domain(struct vb_pd *pd, const struct vb_parent_domain_attr *attr,
			   struct vb_pd **domain);

/* Memory */

/* Take it from the pool of huge pages, or fail. */
#define VB_BUFFER_HUGE (1U << 0)
/* Keep a descriptor of it, for vb_export_buffer(). */
#define VB_BUFFER_EXPORTABLE (1U << 1)
/* For vb_map_buffer(): neither the program nor a device can write to it. */
#define VB_BUFFER_READ_ONLY (1U << 2)

/* Zeroed, page-aligned memory that the daemon sees too. It can be registered on any device. */
int vb_alloc_buffer(struct vb_session *session, size_t size, unsigned int flags, void **data);
/* A shared mapping of a regular file, a memfd or shared memory. `fd` may be closed afterwards. */
int vb_map_buffer(struct vb_session *session, int fd, uint64_t offset, size_t size,
		  unsigned int flags, void **data);
/* Returns a new descriptor of the buffer, for another process's vb_map_buffer() or mmap(). */
int vb_export_buffer(struct vb_session *session, const void *data);
int vb_free_buffer(struct vb_session *session, void *data);

/*
 * Turns heap, stack, static data or a private anonymous mapping into buffers, in place and with its
 * contents. Ranges may be unaligned, overlap and share pages; one inside a buffer is left as it is.
 * Each is undone with the same address and length, after its MRs have gone and before it is freed.
 */
int vb_share_memory(struct vb_session *session, void *address, size_t length);
int vb_unshare_memory(struct vb_session *session, void *address, size_t length);

/* fork(), for a program that shares memory: the child gets a private copy of it. */
pid_t vb_fork(void);

/*
 * Registers a range of a buffer. With IBV_ACCESS_ON_DEMAND it is paged on demand where the device
 * can be trusted to, and otherwise pinned and reported as emulated.
 *
 * A NULL `address` and a `length` of SIZE_MAX, with IBV_ACCESS_ON_DEMAND, make an implicit MR. Its
 * lkey is good for any valid address: in place inside buffers, and through a copy elsewhere. It
 * has no remote access.
 */
int vb_reg_mr(struct vb_pd *pd, void *address, size_t length, unsigned int access,
	      struct vb_mr **mr);

/* SGEs and peers know the MR's first byte by `iova`, and not by its address. */
#define VB_MR_IOVA (1U << 0)

struct vb_mr_attr {
	size_t size;
	void *address;
	size_t length;
	uint32_t access;
	/* Bits of enum ibv_odp_transport_cap_bits. With any, the MR is native ODP or refused. */
	uint32_t rc_odp_caps;
	uint32_t uc_odp_caps;
	uint32_t ud_odp_caps;
	uint32_t flags;
	/* At the same offset in a page as `address`. IBV_ACCESS_ZERO_BASED makes it 0. */
	uint64_t iova;
};
#define VB_MR_ATTR(...) VB_SIZED_(vb_mr_attr, __VA_ARGS__)

int vb_reg_mr_ex(struct vb_pd *pd, const struct vb_mr_attr *attr, struct vb_mr **mr);
/* Its bytes have no address in the program: SGEs and peers know the first as `iova`. */
int vb_reg_dmabuf_mr(struct vb_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		     unsigned int access, struct vb_mr **mr);
/*
 * Changes an MR's PD and access in place. Its keys stay, unless the device gives others.
 * -EOPNOTSUPP if that needs a new MR.
 */
int vb_rereg_mr(struct vb_mr *mr, struct vb_pd *pd, unsigned int access);
int vb_dereg_mr(struct vb_mr *mr);

uint32_t vb_mr_lkey(const struct vb_mr *mr);
uint32_t vb_mr_rkey(const struct vb_mr *mr);
void *vb_mr_addr(const struct vb_mr *mr);
size_t vb_mr_length(const struct vb_mr *mr);
/* What SGEs and peers call its first byte. */
uint64_t vb_mr_iova(const struct vb_mr *mr);

/*
 * Copy out of and into an MR: -ERANGE outside it. In an implicit MR the offset is an address, and
 * one that cannot be read or written is -EFAULT.
 */
int vb_mr_read(const struct vb_mr *mr, size_t offset, void *data, size_t length);
int vb_mr_write(struct vb_mr *mr, size_t offset, const void *data, size_t length);

struct vb_odp_caps {
	size_t size;
	/* What works with on-demand MRs, natively or not. */
	struct ibv_odp_caps usable;
	/* What the device does itself, and so what vb_reg_mr_ex() can require. */
	struct ibv_odp_caps native;
};
#define VB_ODP_CAPS() VB_SIZED_(vb_odp_caps, )

int vb_query_odp_caps(struct vb_context *context, struct vb_odp_caps *caps);

#define VB_MAX_ADVISE_SGE 128

int vb_advise_mr(struct vb_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		 const struct ibv_sge *sg_list, uint32_t num_sge);

/* Completions */

int vb_create_comp_channel(struct vb_context *context, struct vb_channel **channel);
int vb_destroy_comp_channel(struct vb_channel *channel);
/* Readable when an event waits, or the session has ended. It may be made non-blocking. */
int vb_channel_fd(const struct vb_channel *channel);

/* Its completions have the device's cycles, or the time of day: see vb_poll_cq_timed(). */
#define VB_CQ_TIMESTAMP (1U << 0)
#define VB_CQ_WALLCLOCK (1U << 1)

struct vb_cq_attr {
	size_t size;
	uint32_t entries; /* 256 by default. */
	uint32_t comp_vector;
	struct vb_channel *channel;
	/* A parent domain. Without a thread domain, the CQ is served by its first QP's thread. */
	struct vb_pd *domain;
	void *cq_context;
	uint64_t flags;
};
#define VB_CQ_ATTR(...) VB_SIZED_(vb_cq_attr, __VA_ARGS__)

int vb_create_cq(struct vb_context *context, const struct vb_cq_attr *attr, struct vb_cq **cq);
int vb_destroy_cq(struct vb_cq *cq);
/* It keeps its completions, so it cannot be made smaller than their number. */
int vb_resize_cq(struct vb_cq *cq, uint32_t entries);
/* For a CQ that has no channel, such as one that was found in a held session. */
int vb_set_cq_channel(struct vb_cq *cq, struct vb_channel *channel);
/* How many completions it holds: at least as many as were asked for. */
uint32_t vb_cq_entries(const struct vb_cq *cq);
void *vb_cq_context(const struct vb_cq *cq);

/*
 * Returns how many completions it took. After an overrun it gives those that fitted, then
 * -EOVERFLOW. After the session's end it gives what was outstanding as flushed, then -ECONNRESET.
 * If it gives error completions other than flushes, vb_last_error() says why the first one failed.
 */
int vb_poll_cq(struct vb_cq *cq, int max, struct ibv_wc *completions);

/* When a completion was made. A time that its CQ was not created with is 0. */
struct vb_wc_times {
	uint64_t timestamp;
	uint64_t wallclock_ns;
};

/* As vb_poll_cq(), and `times` gets an entry for each completion. */
int vb_poll_cq_timed(struct vb_cq *cq, int max, struct ibv_wc *completions,
		     struct vb_wc_times *times);
/* The same words as ibv_wc_status_str(). Never NULL. */
const char *vb_wc_status_str(enum ibv_wc_status status);

/* With `solicited_only` it asks the daemon, and only solicited receives and errors fire. */
int vb_req_notify_cq(struct vb_cq *cq, int solicited_only);

/* Events need no acknowledgement. -EAGAIN if the descriptor is non-blocking and has none. */
int vb_get_cq_event(struct vb_channel *channel, struct vb_cq **cq);

/* Asynchronous events */

struct vb_event {
	size_t size;
	enum ibv_event_type type;
	/* At most one of these four is set. */
	uint32_t port;
	struct vb_cq *cq;
	struct vb_qp *qp;
	struct vb_srq *srq;
	/* What happened, as a sentence. */
	char reason[256];
};
#define VB_EVENT() VB_SIZED_(vb_event, )

/* As vb_channel_fd() and vb_get_cq_event(). Destroying an object withdraws its events. */
int vb_async_fd(const struct vb_context *context);
int vb_get_async_event(struct vb_context *context, struct vb_event *event);

/* Shared receive queues */

/* Posting a receive does not wait until the device has it. A peer may then find none. */
#define VB_SRQ_NO_RECV_WAIT (1U << 0)

struct vb_srq_attr {
	size_t size;
	uint32_t max_wr; /* 128 by default. */
	uint32_t max_sge; /* 4 by default, or all that the device has. */
	uint64_t flags;
	void *srq_context;
};
#define VB_SRQ_ATTR(...) VB_SIZED_(vb_srq_attr, __VA_ARGS__)

int vb_create_srq(struct vb_pd *pd, const struct vb_srq_attr *attr, struct vb_srq **srq);
int vb_destroy_srq(struct vb_srq *srq);
/* Sets IBV_SRQ_LIMIT, and IBV_SRQ_MAX_WR on a device that has IBV_DEVICE_SRQ_RESIZE. */
int vb_modify_srq(struct vb_srq *srq, const struct ibv_srq_attr *attr, int mask);
int vb_query_srq(struct vb_srq *srq, struct ibv_srq_attr *attr, size_t size);
void *vb_srq_context(const struct vb_srq *srq);

int vb_post_srq_recv(struct vb_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Queue pairs */

/* Every send makes a completion. */
#define VB_QP_SIGNAL_ALL (1U << 0)
/* As VB_SRQ_NO_RECV_WAIT. */
#define VB_QP_NO_RECV_WAIT (1U << 1)
/* It also carries IBV_WR_ATOMIC_WRITE, of 8 inline bytes. Only RC, and only on some devices. */
#define VB_QP_ATOMIC_WRITE (1U << 2)

struct vb_qp_attr {
	size_t size;
	enum ibv_qp_type type; /* RC, UC or UD. */
	uint32_t flags;
	struct vb_cq *send_cq;
	struct vb_cq *recv_cq;
	struct vb_srq *srq;
	/* By default 128 requests each way, 4 SGEs, and the inline data that costs nothing. */
	struct ibv_qp_cap cap;
	/* For vb_qp_endpoint() and vb_connect_qp(). The first active port by default. */
	uint32_t port;
	void *qp_context;
};
#define VB_QP_ATTR(...) VB_SIZED_(vb_qp_attr, __VA_ARGS__)

int vb_create_qp(struct vb_pd *pd, const struct vb_qp_attr *attr, struct vb_qp **qp);
/* As a move to RESET does, this takes the QP's completions out of its CQs. */
int vb_destroy_qp(struct vb_qp *qp);
int vb_modify_qp(struct vb_qp *qp, const struct ibv_qp_attr *attr, int mask);
uint32_t vb_qp_num(const struct vb_qp *qp);
void *vb_qp_context(const struct vb_qp *qp);

/*
 * Every attribute, and those of its creation with the defaults filled in; a default `port` is
 * chosen on the way to INIT. Either may be NULL.
 */
int vb_query_qp(struct vb_qp *qp, struct ibv_qp_attr *attr, size_t size,
		struct vb_qp_attr *init_attr);

/*
 * Returns 1 if the bytes of an incoming write, read or send become visible in order, so that a
 * program may poll the last one, or else 0. It is 0 outside RTS, and while the context has an
 * implicit or a relaxed-ordering MR, so ask again after registering. `flags` is 0.
 */
int vb_query_qp_data_in_order(struct vb_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags);

/* Enhanced connection establishment. The second leaves the options that were accepted in `ece`. */
int vb_query_ece(struct vb_qp *qp, struct ibv_ece *ece);
int vb_set_ece(struct vb_qp *qp, struct ibv_ece *ece);

/* A UD QP receives what is sent to the groups that it is attached to. RoCE ignores `lid`. */
int vb_attach_mcast(struct vb_qp *qp, const union ibv_gid *gid, uint16_t lid);
int vb_detach_mcast(struct vb_qp *qp, const union ibv_gid *gid, uint16_t lid);

/*
 * What verbs refuses at once is refused at once, with `*bad_wr` set if `bad_wr` is not NULL: a
 * full queue is -ENOMEM. A bad key or range ends in an error completion.
 */
int vb_post_send(struct vb_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
/* As ibv_wr_complete(): if verbs would refuse any request of the chain, none is posted. */
int vb_post_send_all(struct vb_qp *qp, struct ibv_send_wr *wr);
/* Returns when the device has the buffers, so the peer may be told to send. */
int vb_post_recv(struct vb_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

/* Connecting */

#define VB_ENDPOINT_VERSION 1

/* All that a peer needs to reach a QP: 64 bytes, the same on every machine. */
struct vb_endpoint {
	uint8_t magic[2]; /* "vb" */
	uint8_t version;
	uint8_t qp_type; /* enum ibv_qp_type */
	uint8_t link_layer; /* IBV_LINK_LAYER_* */
	uint8_t mtu; /* enum ibv_mtu */
	uint8_t max_dest_rd_atomic; /* Reads and atomics that the peer may have in flight. */
	uint8_t reserved1;
	__be32 qp_num;
	__be32 psn; /* The first that this QP sends. */
	__be32 qkey;
	__be16 lid;
	uint8_t reserved2[2];
	uint8_t gid[16];
	uint8_t reserved3[24];
};

int vb_qp_endpoint(struct vb_qp *qp, struct vb_endpoint *endpoint);

/*
 * Takes a QP from RESET or INIT to RTS, with the best GID, the MTU that both ends have, and remote
 * access as its MRs allow. A UD QP has no peer, so `peer` may be NULL. If this fails, the QP stays
 * in the last state that it reached.
 */
int vb_connect_qp(struct vb_qp *qp, const struct vb_endpoint *peer);

/*
 * Connecting by address. An address is "HOST:PORT", where HOST is a name, an IPv4 address, or an
 * IPv6 address in brackets. It belongs to the daemon's network namespace. The QPs are RC, and the
 * peer may be any program that uses rdma_cm.
 */

/* Room for any address that the library writes, with its port. */
#define VB_ADDRESS_SIZE 80

/* An IP address at which peers can reach one of the session's devices. */
struct vb_host {
	/* In digits, with no brackets. */
	const char *address;
	const char *device;
	uint32_t port;
};

/* Returns how many there are, the best first. The list ends with NULL, and outlives the session. */
int vb_get_host_list(struct vb_session *session, struct vb_host ***list);
void vb_free_host_list(struct vb_host **list);

/* With no HOST, as in ":7471", it listens on every address. Port 0 is any that is free. */
int vb_listen(struct vb_session *session, const char *address, struct vb_listener **listener);
/* Rejects the requests that still wait. Its connections go on. */
int vb_close_listener(struct vb_listener *listener);
/* Gives POLLIN or POLLHUP when vb_get_request() has something to tell. Do not read it. */
int vb_listener_fd(const struct vb_listener *listener);
uint16_t vb_listener_port(const struct vb_listener *listener);
/* What to tell peers. For a listener on every address, it has the best of vb_get_host_list(). */
int vb_listener_address(struct vb_listener *listener, char *address, size_t size);

/* Gives a connection to accept or reject. It waits as poll() does, and then gives -EAGAIN. */
int vb_get_request(struct vb_listener *listener, int timeout_ms, struct vb_connection **connection);

struct vb_resolve_attr {
	size_t size;
	/* The address to start from, whose port may be 0. By default the routes decide. */
	const char *source;
	uint64_t timeout_ms; /* 10 seconds by default. */
};
#define VB_RESOLVE_ATTR(...) VB_SIZED_(vb_resolve_attr, __VA_ARGS__)

/* Finds the device and the path to an address, and gives a connection to dial. */
int vb_resolve(struct vb_session *session, const char *address, const struct vb_resolve_attr *attr,
	       struct vb_connection **connection);

/* The name of the device on which the connection's QP must be made. */
const char *vb_connection_device(const struct vb_connection *connection);
const char *vb_connection_local_address(const struct vb_connection *connection);
const char *vb_connection_peer_address(const struct vb_connection *connection);

/* Moves a QP to INIT on the connection's port, so that receives can be posted to it first. */
int vb_prepare_qp(struct vb_connection *connection, struct vb_qp *qp);

/* The most private data that each can carry. */
#define VB_MAX_DIAL_DATA 56
#define VB_MAX_ACCEPT_DATA 196
#define VB_MAX_REJECT_DATA 148

/* Return -EINPROGRESS without waiting for the peer. vb_check_connection() then goes on. */
#define VB_CONNECTION_NO_WAIT (1U << 0)

struct vb_connection_attr {
	size_t size;
	const void *private_data;
	size_t private_data_length;
	uint32_t timeout_ms; /* By default it waits until the connection manager gives up. */
	uint32_t flags;
};
#define VB_CONNECTION_ATTR(...) VB_SIZED_(vb_connection_attr, __VA_ARGS__)

/*
 * Both take a QP from RESET or INIT to RTS, and return when the peer is ready too. -ECONNREFUSED if
 * nobody listens, and -ECONNABORTED if the peer rejects or gives up.
 */
int vb_dial(struct vb_connection *connection, struct vb_qp *qp,
	    const struct vb_connection_attr *attr);
int vb_accept(struct vb_connection *connection, struct vb_qp *qp,
	      const struct vb_connection_attr *attr);
int vb_reject(struct vb_connection *connection, const void *private_data, size_t length);

/* What came with the peer's request, acceptance or rejection. It may be padded with zeroes. */
const void *vb_connection_private_data(const struct vb_connection *connection, size_t *length);

/* Gives POLLIN or POLLHUP when vb_check_connection() has something to do. Do not read it. */
int vb_connection_fd(const struct vb_connection *connection);
/*
 * Never waits. 0 while it is connected, and -EINPROGRESS before that. -ENOTCONN once the peer has
 * disconnected, and the QP is then in ERR.
 */
int vb_check_connection(struct vb_connection *connection);

/* Disconnects or rejects, and frees it. A connected QP goes to ERR, and is not destroyed. */
int vb_close_connection(struct vb_connection *connection);

/* Address handles */

/* A UD receive starts with this many bytes of routing header, which `byte_len` counts. */
#define VB_GRH_SIZE 40

/* The result is for vb_post_send() and vb_destroy_ah(), and never for libibverbs. */
int vb_create_ah(struct vb_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **ah);
/* For sends from the UD QP `qp` to `peer`. It belongs to the QP's PD. */
int vb_create_ah_to(struct vb_qp *qp, const struct vb_endpoint *peer, struct ibv_ah **ah);
/* For answers to a UD receive, which started with `grh`. */
int vb_init_ah_from_wc(struct vb_context *context, uint8_t port, const struct ibv_wc *wc,
		       const struct ibv_grh *grh, struct ibv_ah_attr *attr);
int vb_destroy_ah(struct ibv_ah *ah);

/* Memory windows */

/*
 * The result is for this library, and never for libibverbs. Its `rkey` is the program's to keep up
 * to date after IBV_WR_BIND_MW, and after a bind that failed.
 */
int vb_alloc_mw(struct vb_pd *pd, enum ibv_mw_type type, struct ibv_mw **mw);
int vb_dealloc_mw(struct ibv_mw *mw);

/* Posts the bind of a window of type 1, and gives it its next `rkey`. */
int vb_bind_mw(struct vb_qp *qp, struct ibv_mw *mw, const struct ibv_mw_bind *bind);

/* What stands for the MR in a struct ibv_mw_bind_info. It lasts as long as the MR. */
struct ibv_mr *vb_mr_for_bind(struct vb_mr *mr);

/* Held sessions */

/*
 * Attaches to the held session of a provision. `socket` is what vb_connect() would be given. The
 * named objects, and all that they depend on, come back as they were left, and stay after
 * vb_disconnect() or a crash. -EBUSY while another program is attached, and -EADDRINUSE if this
 * process uses an address of their memory.
 */
int vb_attach(const char *socket, struct vb_session **session);

/* 1 for the first program to find these objects, 2 for the next, and so on. 0 if it is not held. */
unsigned int vb_attach_count(const struct vb_session *session);

/* -ENOENT if no object has that name, and -EINVAL if one of another kind has. */
int vb_find_mr(struct vb_session *session, const char *name, struct vb_mr **mr);
int vb_find_td(struct vb_session *session, const char *name, struct vb_td **td);
int vb_find_cq(struct vb_session *session, const char *name, struct vb_cq **cq);
int vb_find_srq(struct vb_session *session, const char *name, struct vb_srq **srq);
int vb_find_qp(struct vb_session *session, const char *name, struct vb_qp **qp);
int vb_find_listener(struct vb_session *session, const char *name, struct vb_listener **listener);
int vb_find_connection(struct vb_session *session, const char *name,
		       struct vb_connection **connection);

/* A name has letters, digits, '.', '_' and '-'. */
#define VB_MAX_NAME_LENGTH 63
#define VB_MAX_NAMES 4096

/* Names an object, and so keeps it. NULL takes the name away. -EEXIST if another has it. */
int vb_name_mr(struct vb_mr *mr, const char *name);
int vb_name_td(struct vb_td *td, const char *name);
int vb_name_cq(struct vb_cq *cq, const char *name);
int vb_name_srq(struct vb_srq *srq, const char *name);
int vb_name_qp(struct vb_qp *qp, const char *name);
int vb_name_listener(struct vb_listener *listener, const char *name);
/* It must be connected, and is kept for as long as its QP has a name too. */
int vb_name_connection(struct vb_connection *connection, const char *name);

/* The QP that it was dialled or accepted with. NULL before that, and once that QP has gone. */
struct vb_qp *vb_qp_of_connection(const struct vb_connection *connection);

/* What an object was made in. The domain may be a parent domain, and that of a CQ may be NULL. */
struct vb_pd *vb_pd_of_mr(const struct vb_mr *mr);
struct vb_pd *vb_pd_of_cq(const struct vb_cq *cq);
struct vb_pd *vb_pd_of_srq(const struct vb_srq *srq);
struct vb_pd *vb_pd_of_qp(const struct vb_qp *qp);
/* The PD that a parent domain was made from. A PD gives itself. */
struct vb_pd *vb_pd_of_domain(struct vb_pd *domain);
struct vb_context *vb_context_of_pd(const struct vb_pd *pd);
struct vb_context *vb_context_of_td(const struct vb_td *td);
struct vb_context *vb_context_of_cq(const struct vb_cq *cq);

/* An object that was found has NULL. Set it before other threads use the object. */
void vb_set_cq_context(struct vb_cq *cq, void *cq_context);
void vb_set_srq_context(struct vb_srq *srq, void *srq_context);
void vb_set_qp_context(struct vb_qp *qp, void *qp_context);

#ifdef __cplusplus
}
#endif

#endif
