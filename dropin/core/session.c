/* SPDX-License-Identifier: MIT */
#include "dropin/core/session.h"

#include <sys/stat.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "dropin/core/report.h"

/* How many forks lie between the first process that connected and this one. */
static unsigned int fork_depth;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* It outlives the last context, since programs list and open devices again and again. */
static struct session *current;
static atomic_int latest_number;

static void after_fork_in_child(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	fork_depth++;
}

static void set_up(void)
{
	vbi_watch_completions(report_completion);
	(void)pthread_atfork(NULL, NULL, after_fork_in_child);
}

bool session_is_inherited(const struct session *session)
{
	return session->fork_depth != fork_depth;
}

static void drop_reference(struct session *session)
{
	if (--session->references > 0)
		return;
	/* A child may have closed the descriptor, and given its number to another file. */
	if (!session_is_inherited(session) && !session->abandoned)
		vb_disconnect(session->inner);
	free(session);
}

static ino_t socket_of(const struct session *session)
{
	struct stat status;

	return fstat(vb_session_fd(session->inner), &status) == 0 && S_ISSOCK(status.st_mode)
		       ? status.st_ino
		       : 0;
}

static struct session *session_new(const char *verb)
{
	_cleanup_(freep) struct session *session = calloc(1, sizeof(*session));

	if (!session) {
		refuse_in(VOICE_LOCAL, verb, ENOMEM, "out of memory");
		return NULL;
	}
	if (report_in(VOICE_LOCAL, verb, vb_connect(NULL, &session->inner)))
		return NULL;
	session->socket = socket_of(session);
	session->references = 1;
	session->fork_depth = fork_depth;
	session->number = ++latest_number;
	return TAKE_PTR(session);
}

struct session *session_get(const char *verb)
{
	pthread_once(&once, set_up);

	SCOPED_LOCK(&lock);

	/* A program that has no device open may close every descriptor, as a daemon does. */
	if (current && current->references == 1 && socket_of(current) != current->socket)
		current->abandoned = true;
	if (current && (current->abandoned || vb_check_session(current->inner) < 0))
		drop_reference(TAKE_PTR(current));
	if (!current)
		current = session_new(verb);
	if (current)
		current->references++;
	return current;
}

int session_latest_number(void)
{
	return latest_number;
}

void session_put(struct session *session)
{
	const int error = errno;

	SCOPED_LOCK(&lock);
	drop_reference(session);
	errno = error;
}

/* A reference to this process's own session, or NULL. */
static struct session *session_find(void)
{
	pthread_once(&once, set_up);

	SCOPED_LOCK(&lock);

	if (!current || session_is_inherited(current))
		return NULL;
	current->references++;
	return current;
}

void session_report(const char *verb, int error)
{
	SHIELD();
	struct session *session = session_find();

	vbi_report(session ? session->inner : NULL, verb, error);
	if (session)
		session_put(session);
}
