/* SPDX-License-Identifier: MIT */
#include "lib/core/session.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/lock.h"
#include "lib/core/debug.h"

#define WATCH_INTERVAL_NS (10 * NSEC_PER_MSEC)

#define REASON_UNKNOWN "the daemon hung up; its log may say why"

unsigned int fork_depth;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list sessions = { &sessions, &sessions };

/* An event loop that watches vb_session_fd() may have made it non-blocking. */
static int receive_reply(const struct vb_session *session, struct frame *frame)
{
	struct pollfd readable = { .fd = session->fd, .events = POLLIN };
	int r;

	while ((r = frame_receive(session->fd, &vb__reply__descriptor, frame, 0)) == -EAGAIN)
		if (poll(&readable, 1, -1) < 0 && errno != EINTR)
			return -errno;
	return r;
}

/* Any other error is the hang-up, or says that the program has closed the descriptor. */
static bool leaves_connection_open(int error)
{
	return error == -EBADMSG || error == -EMSGSIZE || error == -EMFILE || error == -ENOMEM;
}

/*
 * Waits until the daemon has released everything. Its last words are kept if we have none.
 *
 * Until the hang-up a device may write to the program's memory, so neither time nor a bad packet
 * ends the wait. It is the supervisor that kills a stuck worker.
 */
static void await_hang_up(struct vb_session *session)
{
	shutdown(session->fd, SHUT_WR);
	for (;;) {
		_cleanup_(frame_clear) struct frame frame = {};
		const int r = receive_reply(session, &frame);
		const Vb__Reply *reply = frame.message;

		if (r < 0 && !leaves_connection_open(r))
			return;
		if (r >= 0 && reply->farewell && reply->refusal && !session->end_reason[0])
			(void)snprintf(session->end_reason, sizeof(session->end_reason), "%s",
				       reply->refusal->reason);
	}
}

static int fail_inherited(const struct vb_session *session)
{
	return fail(ECONNRESET,
		    "the session belongs to process %d; call vb_connect() again after fork()",
		    session->pid);
}

int session_fail_ended(const struct vb_session *session)
{
	if (session_is_inherited(session))
		return fail_inherited(session);
	return fail(ECONNRESET, "the session has ended: %s",
		    session->end_reason[0] ? session->end_reason : REASON_UNKNOWN);
}

int session_end(struct vb_session *session, const char *reason)
{
	if (session_is_inherited(session))
		return fail_inherited(session);

	SCOPED_LOCK(&session->control);

	if (!session_has_ended(session)) {
		if (reason)
			(void)snprintf(session->end_reason, sizeof(session->end_reason), "%s",
				       reason);
		await_hang_up(session);
		atomic_store_explicit(&session->ended, true, memory_order_release);
	}
	return session_fail_ended(session);
}

static int fail_refused(const Vb__Refusal *refusal)
{
	const int r = fail((int)refusal->error, "%s", refusal->reason);

	last_error.is_daemons = true;
	return r;
}

/* An older worker would ignore these fields, and do something else than was asked. */
static int check_features(const struct vb_session *session, const Vb__Request *request)
{
	const char *lack = NULL;

	if (request->body_case == VB__REQUEST__BODY_REG_MR &&
	    iova_of(request->reg_mr) != request->reg_mr->address &&
	    !(session->features & VB__HELLO_FEATURE__HELLO_IOVA))
		lack = "give an MR another iova than its address";
	if (request->body_case == VB__REQUEST__BODY_MAP_BUFFER &&
	    (request->map_buffer->file || request->map_buffer->read_only) &&
	    !(session->features & VB__HELLO_FEATURE__HELLO_FILES))
		lack = "map a file";
	if (lack)
		return fail(
			EOPNOTSUPP,
			"this session's worker is of verbsd 1.0, and cannot %s; upgrade the daemon, and start a new session",
			lack);
	return 0;
}

static int exchange(struct vb_session *session, struct call *call)
{
	int r = frame_send(session->fd, call->request, call->fds, call->n_fds, 0);

	/* A daemon that has hung up may have said why. */
	if (r < 0 && r != -EPIPE && r != -ECONNRESET)
		return fail(-r, "cannot send a request to verbsd: %s", frame_strerror(r));

	r = receive_reply(session, &call->frame);
	if (r < 0)
		return session_end(session, r == -ECONNRESET ? NULL : frame_strerror(r));
	call->reply = call->frame.message;
	return 0;
}

int session_call(struct vb_session *session, struct call *call)
{
	const Vb__Reply *reply;
	int r;

	if (session_is_inherited(session))
		return fail_inherited(session);

	SCOPED_LOCK(&session->control);

	if (session_has_ended(session))
		return session_fail_ended(session);
	r = check_features(session, call->request);
	if (r == 0)
		r = exchange(session, call);
	if (r == 0 && call->reply->refusal && call->reply->refusal->error == EDQUOT &&
	    session->make_room && session->make_room(session)) {
		frame_clear(&call->frame);
		call->reply = NULL;
		r = session_has_ended(session) ? session_fail_ended(session)
					       : exchange(session, call);
	}
	if (r < 0)
		return r;

	reply = call->reply;
	if (reply->refusal) {
		if (reply->farewell && call->answer != VB__REPLY__BODY_HELLO)
			return session_end(session, reply->refusal->reason);
		return fail_refused(reply->refusal);
	}

	/* Where no body is expected, a newer daemon may add one. */
	if (call->answer && reply->body_case != call->answer)
		return session_end(session, "a reply did not answer its request");
	return 0;
}

int vb_check_session(struct vb_session *session)
{
	SHIELD();
	struct pollfd hang_up = { .fd = session->fd };

	if (session_is_inherited(session) || session_has_ended(session) || poll(&hang_up, 1, 0) > 0)
		return session_end(session, NULL);
	return 0;
}

void session_watch(struct vb_session *session)
{
	const uint64_t now = clock_coarse();

	if (now < atomic_load_explicit(&session->next_check, memory_order_relaxed))
		return;
	atomic_store_explicit(&session->next_check, now + WATCH_INTERVAL_NS, memory_order_relaxed);
	(void)vb_check_session(session);
}

static int say_hello(struct vb_session *session)
{
	Vb__Hello hello = VB__HELLO__INIT;
	CALL(.request = REQUEST(HELLO, hello, &hello), .answer = VB__REPLY__BODY_HELLO);
	int r;

	hello.version = PROTOCOL_VERSION;
	hello.has_features = true;
	hello.features = HELLO_FEATURES;
	r = session_call(session, &call);
	if (r < 0)
		return r;
	session->features = call.reply->hello->features;
	session->network_namespace = call.reply->hello->network_namespace;
	return 0;
}

static int read_debug_switch(struct vb_session *session)
{
	const int flags = debug_flags();

	if (flags < 0)
		return flags;
	session->check_threads = flags & DEBUG_THREADS;
	return 0;
}

/* Also for a child of fork(), where a thread that it lacks may have locked them. */
static void session_init_locks(struct vb_session *session)
{
	session->control = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	session->control_queue = 0;
	session->memory = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	session->objects.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static struct vb_session *session_new(void)
{
	struct vb_session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->fd = -1;
	session->pid = getpid();
	session_init_locks(session);
	list_init(&session->contexts);
	list_init(&session->buffers);
	list_init(&session->cm_channels);
	list_init(&session->outlets);
	list_init(&session->regions);
	list_init(&session->ranges);
	list_init(&session->idle_loans);

	SCOPED_LOCK(&lock);
	list_append(&sessions, &session->in_process);
	return session;
}

void session_free(struct vb_session *session)
{
	for (size_t i = 0; i < ARRAY_SIZE(session->objects.chunks); i++)
		free((void *)session->objects.chunks[i]);
	{
		SCOPED_LOCK(&lock);
		list_remove(&session->in_process);
	}
	closep(&session->fd);
	free(session);
}
DEFINE_CLEANUP(struct vb_session *, session_free)

int session_open(int connection, struct vb_session **out)
{
	_cleanup_(closep) int fd = connection;
	_cleanup_(session_freep) struct vb_session *session = session_new();
	int r;

	if (!session)
		return fail_no_memory();
	r = read_debug_switch(session);
	if (r < 0 || fd < 0)
		return r < 0 ? r : fd;
	session->fd = take_fd(&fd);

	r = say_hello(session);
	if (r < 0)
		return r;
	*out = TAKE_PTR(session);
	return 0;
}

void session_hang_up(struct vb_session *session)
{
	if (!atomic_exchange(&session->ended, true))
		await_hang_up(session);
}

int vb_session_fd(const struct vb_session *session)
{
	return session->fd;
}

void sessions_before_fork(void)
{
	pthread_mutex_lock(&lock);
}

void sessions_in_parent(void)
{
	pthread_mutex_unlock(&lock);
}

void sessions_in_child(bool have_heap)
{
	struct vb_session *session;

	fork_depth++;
	if (!have_heap)
		list_init(&sessions);
	list_for_each(session, &sessions, in_process) {
		session_init_locks(session);
		session->ended = true;
	}
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
