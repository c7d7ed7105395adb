/* SPDX-License-Identifier: MIT */
#include "dropin/cm/node.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "base/stable.h"
#include "dropin/cm/number.h"
#include "dropin/core/report.h"
#include "dropin/core/trace.h"

#define OPEN_VERB "rdma_create_event_channel"

/* The table has room for 2^20 descriptors, which is Linux's own limit unless root raises it. */
#define CHUNK_ENTRIES 1024
#define MAX_DESCRIPTORS (CHUNK_ENTRIES * CHUNK_ENTRIES)

typedef _Atomic(struct node *) entry_t;

/* By descriptor. It has no lock, since close() may be called anywhere. No chunk is ever freed. */
static entry_t *_Atomic chunks[MAX_DESCRIPTORS / CHUNK_ENTRIES];

static entry_t *entry_of(int fd)
{
	entry_t *chunk = fd >= 0 && fd < MAX_DESCRIPTORS ? chunks[fd / CHUNK_ENTRIES] : NULL;

	return chunk ? &chunk[fd % CHUNK_ENTRIES] : NULL;
}

static entry_t *make_entry(int fd)
{
	entry_t *none = NULL, *chunk;

	if (entry_of(fd) || fd >= MAX_DESCRIPTORS)
		return entry_of(fd);
	chunk = calloc(CHUNK_ENTRIES, sizeof(*chunk));
	if (!atomic_compare_exchange_strong(&chunks[fd / CHUNK_ENTRIES], &none, chunk))
		free(chunk);
	return entry_of(fd);
}

/* A child of vfork() has its parent's memory, and must leave the table in it alone. */
static bool is_own(const struct node *node)
{
	return node->pid == getpid();
}

static void node_finish(void *block)
{
	static const char verb[] = "rdma_destroy_event_channel";
	const struct node *node = block;

	if (node->channel && !session_is_inherited(node->session) &&
	    report(verb, vbi_cm_destroy_channel(node->channel)) == 0 && trace_is_on())
		trace_more("%s(%p) = ok", verb, (void *)node->channel);
	if (node->session)
		session_put(node->session);
}

static struct stable_pool nodes = { sizeof(struct node), node_finish };

static void node_put(struct node *node)
{
	stable_put(node);
}
DEFINE_CLEANUP(struct node *, node_put)

/* Takes the caller's reference to `node`, which may be NULL. */
static void set_entry(entry_t *entry, struct node *node)
{
	struct node *old = atomic_exchange(entry, node);

	if (old && is_own(old))
		stable_put(old);
}

static struct node *get_entry(int fd)
{
	entry_t *entry = entry_of(fd);
	struct node *node = entry ? *entry : NULL;

	return node && stable_get(node) ? node : NULL;
}

static ino_t inode_of(int fd)
{
	const int error = errno;
	struct stat status;
	const ino_t inode = fstat(fd, &status) == 0 ? status.st_ino : 0;

	errno = error;
	return inode;
}

struct node *node_find(int fd)
{
	_cleanup_(node_putp) struct node *node = get_entry(fd);

	return node && inode_of(fd) == node->inode ? TAKE_PTR(node) : NULL;
}

bool node_has_descriptor(int fd)
{
	_cleanup_(node_putp) struct node *node = node_find(fd);

	return node != NULL;
}

static int give_descriptor(struct node *node, int flags)
{
	const int pipe = vbi_cm_channel_fd(node->channel);
	_cleanup_(closep) int fd =
		fcntl(pipe, flags & O_CLOEXEC ? F_DUPFD_CLOEXEC : F_DUPFD, STDERR_FILENO + 1);
	entry_t *entry = fd < 0 ? NULL : make_entry(fd);

	if (!entry) {
		const int error = fd < 0 ? errno : fd < MAX_DESCRIPTORS ? ENOMEM : EMFILE;

		refuse(OPEN_VERB, error, "cannot make a descriptor: %s%s", strerror(error),
		       error == EMFILE ? "; close some, or raise RLIMIT_NOFILE" : "");
		return -1;
	}
	if (flags & O_NONBLOCK)
		(void)fcntl(fd, F_SETFL, O_NONBLOCK);
	node->inode = inode_of(pipe);
	(void)stable_get(node);
	set_entry(entry, node);
	return take_fd(&fd);
}

int node_open(int flags)
{
	SHIELD();
	_cleanup_(node_putp) struct node *node = stable_new(&nodes);
	int r, fd;

	if (!node)
		return minus_one_if(refuse(OPEN_VERB, ENOMEM, "out of memory"));
	node->pid = getpid();
	node->session = session_get(OPEN_VERB);
	if (!node->session)
		return -1;

	/* UCX and libfabric try this, and do without on a host that has no connection manager. */
	r = vbi_cm_create_channel(node->session->inner, &node->channel);
	if (report_in(r == -ENODEV ? VOICE_QUIET : voice_of(-r), OPEN_VERB, r))
		return -1;
	fd = give_descriptor(node, flags);
	if (fd >= 0 && trace_is_on())
		trace_more(OPEN_VERB "() = %p, descriptor %d", (void *)node->channel, fd);
	return fd;
}

/* If there is no room in the table, the copy can be polled, and takes no commands. */
int node_copied(int fd, int copy)
{
	_cleanup_(node_putp) struct node *node = copy >= 0 && copy != fd ? node_find(fd) : NULL;
	const int error = errno;
	entry_t *entry = node && is_own(node) ? make_entry(copy) : NULL;

	if (entry)
		set_entry(entry, TAKE_PTR(node));
	errno = error;
	return copy;
}

int node_replaced(int fd, int copy)
{
	_cleanup_(node_putp) struct node *old = copy != fd ? get_entry(copy) : NULL;

	if (old && is_own(old))
		set_entry(entry_of(copy), NULL);
	return node_copied(fd, copy);
}

void node_closing(int fd)
{
	_cleanup_(node_putp) struct node *node = node_find(fd);

	if (node && is_own(node))
		set_entry(entry_of(fd), NULL);
}

void node_disguise(int fd, struct stat *status)
{
	_cleanup_(node_putp) struct node *node = S_ISFIFO(status->st_mode) ? get_entry(fd) : NULL;

	if (!node || node->inode != status->st_ino)
		return;
	status->st_mode = S_IFCHR | DEFFILEMODE;
	status->st_rdev = node_number();
}
