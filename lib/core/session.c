/* SPDX-License-Identifier: MIT */
#include "lib/core/session.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "lib/core/debug.h"

#define WATCH_INTERVAL_NS (10 * NSEC_PER_MSEC)

#define REASON_UNKNOWN "the daemon hung up; its log may say why"

unsigned int fork_depth;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list sessions = { &sessions, &sessions };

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

	exchange_end(session, reason);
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

int session_try(struct vb_session *session, struct call *call)
{
	const Vb__Reply *reply;
	int r;

	if (session_is_inherited(session) || session_has_ended(session))
		return session_fail_ended(session);
	frame_clear(&call->frame);
	call->reply = NULL;
	r = check_features(session, call->request);
	if (r == 0)
		r = exchange_run(session, call);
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

bool session_make_room(struct vb_session *session)
{
	const struct last_error refusal = last_error;
	bool has_made_room;

	SCOPED_LOCK(&session->control);

	has_made_room = session->make_room && session->make_room(session);
	last_error = refusal;
	return has_made_room;
}

int session_call(struct vb_session *session, struct call *call)
{
	const int r = session_try(session, call);

	return r == -EDQUOT && session_make_room(session) ? session_try(session, call) : r;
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
	exchange_init(&session->exchange);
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
	exchange_end(session, NULL);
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
