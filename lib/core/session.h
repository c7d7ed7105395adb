/* SPDX-License-Identifier: MIT */
/*
 * A connection to the daemon, and calls over it.
 *
 * Locks are taken in this order: an outlet's, a QP's `changing`, a submitter's guard, the session's
 * `control`, a CQ's guard, and last the exchange's, the session's `memory` or the table's lock.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <verbsd/verbsd.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "lib/core/error.h"
#include "lib/core/exchange.h"
#include "proto/client.h"
#include "proto/frame.h"

#define OBJECT_CHUNK_BITS 10

struct object_entry {
	_Atomic(struct object *) object;
	/* It is stored before `object`, and read after it. */
	_Atomic uint32_t handle;
};

/* The way from a handle to an object: see object.h. */
struct object_table {
	/* Keeps an object alive for those who found it by an event's handle. */
	pthread_mutex_t lock;
	struct object_entry *_Atomic chunks[1 << (HANDLE_INDEX_BITS - OBJECT_CHUNK_BITS)];
};

struct vb_session {
	int fd;
	pid_t pid;
	struct list in_process;
	bool check_threads;
	/* Bits of Vb__HelloFeature that the worker has too. */
	uint64_t features;
	/* The worker's network_namespace(). */
	uint64_t network_namespace;
	/* 0, unless it is a held session. */
	unsigned int attach_count;

	/* Set once, after `end_reason`. The worker and its device no longer touch our memory. */
	atomic_bool ended;
	char end_reason[ERROR_MAX_BYTES];
	_Atomic uint64_t next_check;

	struct exchange exchange;

	/*
	 * For the lists of objects, and for what the session knows of memory. A call needs no lock,
	 * and one that may wait for the device should not have this one. It is recursive: a parent
	 * domain's callbacks may call in.
	 */
	pthread_mutex_t control;
	/* For CONTROL_LOCK(), with which registrations take it: see park/lock.h. */
	_Atomic uint32_t control_queue;
	struct list contexts;
	struct list buffers;
	struct list cm_channels;
	/* Its listeners and connections: see connect/outlet.h. */
	struct list outlets;
	/* A tree of the memberships of multicast groups: see cm/group.h. */
	void *cm_groups;
	uint32_t last_cm_group;
	/* What the program has registered: see memory/area.h. */
	struct list regions;
	void *ranges_by_bytes;
	bool has_had_ranges;
	struct list idle_loans;
	/* How often the worker had to map pages that were in a store already. */
	size_t missed_loans;
	/* Frees what is kept only to save time, when a quota refuses. False if there was nothing.
	 */
	bool (*make_room)(struct vb_session *session);

	/* For what posts and polls use of buffers and implicit MRs. Never locked over a call. */
	pthread_mutex_t memory;
	void *buffers_by_address;
	/* What the program has shared in place: see memory/range.h and share/loan.h. */
	struct list ranges;
	void *loans;
	size_t n_loans;

	struct object_table objects;
};

/* A request with the given body: REQUEST(ALLOC_PD, alloc_pd, &message). */
#define REQUEST(CASE, member, body)                                               \
	(&(const Vb__Request){ PROTOBUF_C_MESSAGE_INIT(&vb__request__descriptor), \
			       .body_case = VB__REQUEST__BODY_##CASE, .member = (body) })

struct call {
	const Vb__Request *request;
	const int *fds;
	size_t n_fds;
	/* What a reply that is no refusal must have. */
	Vb__Reply__BodyCase answer;

	/* Set if there was a reply, even a refusal. It lies in `frame`. */
	const Vb__Reply *reply;
	struct frame frame;
	/* If set, the reply goes here as far as it fits, since a signal handler must not call
	 * malloc(). */
	max_align_t *memory;
	size_t memory_size;
};

#define CALL(...) _cleanup_(call_clear) struct call call = { __VA_ARGS__ }

static inline void call_clear(struct call *call)
{
	frame_clear(&call->frame);
}

/* Says hello on a connection, which it takes in any case. A negative one is passed on. */
int session_open(int connection, struct vb_session **out);

/* Ends it, and waits until the worker and its device no longer touch this process's memory. */
void session_hang_up(struct vb_session *session);

/* Its objects and its memory have been released. */
void session_free(struct vb_session *session);

int session_call(struct vb_session *session, struct call *call);

/* Its two parts, for a caller that cannot take `control`: it tries again if room was made. */
int session_try(struct vb_session *session, struct call *call);
bool session_make_room(struct vb_session *session);

/* Ends the session, if it has not ended. Fails with -ECONNRESET and the first reason. */
int session_end(struct vb_session *session, const char *reason);

/* Fails as session_end() does, in a session that has ended. */
int session_fail_ended(const struct vb_session *session);

/* A child of fork() shares the descriptors, and would act on its parent's session through them. */
static inline bool session_is_inherited(const struct vb_session *session)
{
	return session->pid != getpid();
}

static inline bool session_has_ended(const struct vb_session *session)
{
	return atomic_load_explicit(&session->ended, memory_order_acquire);
}

/* For those who wait in shared memory: notices a hang-up, with 100 system calls a second. */
void session_watch(struct vb_session *session);

/*
 * A child of fork() has its parent's sessions in name only: not their rings, nor their threads.
 * This counts the forks between this process and the one that loaded the library.
 */
extern __attribute__((visibility("hidden"))) unsigned int fork_depth;

/*
 * For the fork handlers. The last ends the child's sessions, if it has their heap. If not, it needs
 * no call of the first.
 */
void sessions_before_fork(void);
void sessions_in_parent(void);
void sessions_in_child(bool have_heap);
