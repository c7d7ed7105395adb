/* SPDX-License-Identifier: MIT */
/*
 * What libverbsd offers to the drop-in alone. The two are built and installed together, so these
 * change freely, and this header is not installed.
 */
#pragma once

#include <stdbool.h>
#include <verbsd/verbsd.h>

/* Whether this is a machine on which the library shares a program's own pages. */
#if (defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__)
#define VBI_SHARES 1
#else
#define VBI_SHARES 0
#endif

/* Whether VERBSD_DEBUG asks for a trace. */
bool vbi_debug_traces(void);

/* Takes an enum witness_news: see proto/witness.h. It keeps errno. */
void vbi_tell_witness(int news);

/* Makes one of the drop-in's own sentences vb_last_error(). */
void vbi_set_last_error(const char *sentence);

/* Whether that is of a failure that programs deal with as they go, such as a full queue. */
bool vbi_last_error_is_routine(void);

/* Whether it is a refusal of the daemon's, which then needs no report. */
bool vbi_last_error_is_daemons(void);

/*
 * Gives vb_last_error() to the daemon for its list of refusals, and keeps it. For a NULL `session`,
 * one is made and ended. A report that cannot be made is dropped.
 */
void vbi_report(struct vb_session *session, const char *verb, int error);

/* vb_poll_cq() then calls `tell` for each error completion but a flush. It must call no verb. */
void vbi_watch_completions(void (*tell)(const char *reason));

/* A system call that a thread is making. It helps to resume the call after the thread was parked.
 */
struct vbi_note {
	/* An address in the stack frame of the function that makes it, or 0 if there is no call. */
	uintptr_t frame;
	long number, first;
	/* On CLOCK_MONOTONIC, in nanoseconds. */
	uint64_t start;
};

/* `find` gives the calling thread's note. It is called in a signal handler. */
void vbi_use_notes(const struct vbi_note *(*find)(void));

/* A way to make a child that has its own memory, and for which no fork handler runs. */
struct vbi_fork {
	/* Returns as fork() does. In the child it may find pages missing until it has returned. */
	long (*make)(const struct vbi_fork *how);
	/* Those of clone(). With CLONE_CHILD_SETTID, a NULL `child_tid` is the C library's own. */
	uint64_t flags;
	pid_t *child_tid;
	/* If there is a stack, the child calls `run` on it, and exits with the result. */
	void *stack;
	int (*run)(void *argument);
	void *argument;
};

/*
 * As vb_fork(), and safe in a signal handler. It returns what `make` did, or else -1 with
 * `*refused` set to a negative errno that has a sentence.
 */
long vbi_fork(const struct vbi_fork *how, int *refused);

/*
 * Anchors: see lib/file/anchor.h. These keep errno, and are safe in malloc() and in a signal
 * handler. The first is for after `fd` has been mapped there with MAP_SHARED, and does nothing if
 * anchors have their share of descriptors. The last drops those whose mappings have gone.
 */
void vbi_anchor(const void *address, size_t length, int fd);
void vbi_anchor_moved(const void *from, const void *to, size_t length);
void vbi_anchor_unmapped(const void *address, size_t length);

/* The N of the device's uverbsN, or -1 from a worker of release 1.0. */
int vbi_device_node(const struct vb_device *device);

/* Room for any directory's listing. */
#define VBI_MAX_LISTING_BYTES 65536

/* What `message File` of client.proto describes. The caller sets `data` and `room`. */
struct vbi_file {
	size_t path_length;
	unsigned char type;
	bool has_data;
	/* A NUL follows the `size` bytes. */
	char *data;
	size_t size, room;
};

/*
 * What the session has at a path in /sys or /dev/infiniband. To find nothing is no failure. In a
 * signal handler that has interrupted the library, it may give -EDEADLK, with no sentence.
 */
int vbi_look_up(struct vb_session *session, const char *path, bool list, struct vbi_file *file);

/*
 * As vb_reg_mr_ex(), for any memory. The MR shares it for as long as it lasts, and small ranges
 * stay shared afterwards. So the caller must pass the program's calls through the functions below,
 * and fork with vb_fork().
 */
int vbi_reg_mr(struct vb_pd *pd, const struct vb_mr_attr *attr, struct vb_mr **mr);

/*
 * Around process_vm_readv() and process_vm_writev(): see lib/swap/visit.h. The second takes what
 * the first has returned. They keep errno, and are safe in a signal handler.
 */
int vbi_begin_visit(pid_t pid);
void vbi_end_visit(int visit);

/* Makes the pages private again that no MR uses, if that is safe. */
void vbi_give_back(struct vb_session *session);

/*
 * The rest makes shared pages behave as private ones. It may be called inside an allocator or a
 * signal handler. A failure is a negative errno, which has a sentence if it is -EBUSY.
 */

/*
 * Latches: see lib/swap/latch.h. The second takes them all off for good, and keeps errno. Call it
 * before the program locks memory on fault, and when a latch may have made a call fail.
 */
void vbi_begin_latches(void);
void vbi_end_latches(void);

/* Whether any of these pages has been swapped for a shared one. */
bool vbi_is_shared(const void *address, size_t length);

/* These two are cheap. Whether the next two may have anything to do, anywhere or in a range. */
bool vbi_watches_mappings(void);
bool vbi_may_be_watched(const void *address, size_t length);

/* Before mmap(), which must not be called if this fails. */
int vbi_before_mmap(const void *address, size_t length, int flags, int fd, off_t offset);
/* After mmap(), even one that failed, and after anything that unmaps. */
int vbi_mappings_changed(const void *address, size_t length);

/* In place of the call, which they make through `next`. The second returns the address. */
typedef int vbi_madvise_fn(void *address, size_t length, int advice);
int vbi_madvise(vbi_madvise_fn *next, void *address, size_t length, int advice);
typedef void *vbi_mremap_fn(void *from, size_t from_size, size_t to_size, int flags, ...);
long vbi_mremap(vbi_mremap_fn *next, void *from, size_t from_size, size_t to_size, int flags,
		void *to);

/* Around a call that may use mremap() unseen. What vbi_is_shared() says holds in between. */
void vbi_begin_move(void);
void vbi_end_move(void);

/* What vb_query_qp() would say, with no request to the daemon. */
struct ibv_qp_cap vbi_qp_cap(const struct vb_qp *qp);
