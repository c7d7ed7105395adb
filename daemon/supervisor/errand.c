/* SPDX-License-Identifier: MIT */
/* An admin's request whose answer comes later, and by a deadline. */
#include "daemon/supervisor/errand.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>

#include "daemon/supervisor/reply.h"

static void stop_waiting(struct errand *errand)
{
	list_remove(&errand->inquiry.link);
	list_remove(&errand->reload.link);
	list_remove(&errand->watch.link);
	order_cancel(&errand->order);
	list_remove(&errand->fault.waiter.link);
}

void errand_finish(struct errand *errand, int r)
{
	stop_waiting(errand);
	event_del(errand->deadline);
	errand->done(errand, r);
}

static void on_deadline(_unused_ int fd, _unused_ short what, void *data)
{
	struct errand *errand = data;

	errand_finish(errand, reply_refusal(errand->connection, ETIMEDOUT, "%s", errand->excuse));
}

int errand_run(struct errand *errand, time_t seconds, const char *excuse)
{
	errand->excuse = excuse;
	if (event_add(errand->deadline, &(const struct timeval){ .tv_sec = seconds }) < 0)
		return -ENOMEM;
	return ERRAND_RUNS;
}

static int reply_no_session(const struct errand *errand, uint64_t id)
{
	return reply_refusal(errand->connection, ENOENT,
			     "there is no session %" PRIu64 "; \"verbsctl sessions\" lists them",
			     id);
}

static void on_inventory(struct inquiry *inquiry, const struct session *session,
			 Vb__Inventory *inventory)
{
	struct errand *errand = container_of(inquiry, struct errand, inquiry);

	errand_finish(errand,
		      inventory ? reply_send(errand->connection, REPLY(OBJECTS, objects, inventory))
				: reply_no_session(errand, session->id));
}

int errand_list_objects(struct errand *errand, const Vb__Admin__ListObjects *request)
{
	struct session *session = session_find(errand->supervisor, request->session);

	if (!session)
		return reply_no_session(errand, request->session);
	errand->inquiry.has_cursor = request->page->has_cursor;
	errand->inquiry.cursor = request->page->cursor;
	session_inquire(session, &errand->inquiry);
	return errand_run(
		errand, 5,
		"the session's worker did not answer within 5 seconds; try again, or end it with \"verbsctl revoke\"");
}

static bool is_revoked(const struct errand *errand, const struct session *session)
{
	if (!errand->tenant)
		return session->id == errand->id;
	return session->id <= errand->last_id &&
	       (session->tenant == errand->tenant || session->tenant->parent == errand->tenant);
}

static int reply_revoked(const struct errand *errand)
{
	Vb__Admin__Revoked revoked = VB__ADMIN__REVOKED__INIT;

	revoked.sessions = errand->n_revoked;
	return reply_send(errand->connection, REPLY(REVOKED, revoked, &revoked));
}

static void on_session_ended(struct session_watch *watch, const struct session *session)
{
	struct errand *errand = container_of(watch, struct errand, watch);

	if (is_revoked(errand, session) && --errand->n_left == 0)
		errand_finish(errand, reply_revoked(errand));
}

static int revoke_sessions(struct errand *errand, uint64_t id, const struct tenant *tenant)
{
	struct supervisor *supervisor = errand->supervisor;
	struct session *session;

	errand->id = id;
	errand->last_id = supervisor->last_session_id;
	errand->tenant = tenant;
	errand->n_revoked = 0;
	list_for_each(session, &supervisor->sessions, link)
		if (is_revoked(errand, session)) {
			session_revoke(session);
			errand->n_revoked++;
		}
	if (errand->n_revoked == 0)
		return tenant ? reply_revoked(errand) : reply_no_session(errand, id);

	errand->n_left = errand->n_revoked;
	list_append(&supervisor->watches, &errand->watch.link);
	return errand_run(
		errand, 20,
		"a killed worker has not exited after 20 seconds, so the kernel still holds its resources; look for a stuck device in the kernel's log");
}

int errand_revoke(struct errand *errand, const Vb__Admin__Revoke *request)
{
	const struct tenant *tenant;

	if (request->target_case == VB__ADMIN__REVOKE__TARGET_SESSION)
		return revoke_sessions(errand, request->session, NULL);
	if (request->target_case != VB__ADMIN__REVOKE__TARGET_TENANT)
		return reply_refusal(
			errand->connection, EINVAL,
			"the request does not say what to revoke; name a session or a tenant");
	tenant = tenants_find(&errand->supervisor->tenants, request->tenant);
	return tenant ? revoke_sessions(errand, 0, tenant)
		      : reply_no_tenant(errand->connection, request->tenant);
}

static void on_reloaded(struct reload_waiter *waiter, int error, const char *reason)
{
	static const Vb__Admin__Reply success = VB__ADMIN__REPLY__INIT;
	struct errand *errand = container_of(waiter, struct errand, reload);

	errand_finish(errand, error ? reply_refusal(errand->connection, error, "%s", reason)
				    : reply_send(errand->connection, &success));
}

int errand_reload(struct errand *errand)
{
	reloader_request(errand->supervisor->reloader, &errand->reload);
	return errand_run(
		errand, 20,
		"after 20 seconds verbsd is still reading its configuration, or looking up the users and groups in it, and will log the result; check the host's name service, or write numeric ids");
}

int errand_init(struct errand *errand)
{
	errand->inquiry.answer = on_inventory;
	errand->reload.finish = on_reloaded;
	errand->watch.ended = on_session_ended;
	list_init(&errand->inquiry.link);
	list_init(&errand->reload.link);
	list_init(&errand->watch.link);
	list_init(&errand->order.waiter.link);
	list_init(&errand->fault.waiter.link);
	errand->deadline = evtimer_new(errand->supervisor->events, on_deadline, errand);
	return errand->deadline ? 0 : -ENOMEM;
}

void errand_clear(struct errand *errand)
{
	stop_waiting(errand);
	if (errand->deadline)
		event_free(errand->deadline);
}
