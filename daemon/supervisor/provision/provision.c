/* SPDX-License-Identifier: MIT */
/* One provision, from its first apply until its last session has gone. */
#include "daemon/supervisor/provision/provision.h"

#include <errno.h>
#include <string.h>

#include "daemon/supervisor/config/narrow.h"
#include "daemon/supervisor/core/events.h"
#include "daemon/supervisor/session/admission.h"
#include "daemon/supervisor/session/attachment.h"
#include "daemon/supervisor/systemd/manager.h"
#include "daemon/supervisor/tenant/ports.h"

DEFINE_CLEANUP(struct tenant_config *, tenant_config_free)

uint32_t provision_count_clients(const struct provision *provision)
{
	const struct session *held = provision->holder.session;

	return (uint32_t)provision->tenant->account.used.of[VB__RESOURCE__SESSIONS] -
	       (held && held->connection < 0 && !held->successor);
}

const char *provision_trouble(const struct provision *provision)
{
	return *provision->status.trouble.text ? provision->status.trouble.text
					       : holder_trouble(&provision->holder);
}

/* Gives its tenant what the document and the parent have in common. A failure changes nothing. */
static int take_policy(struct provision *provision, const struct document *document,
		       struct reason *reason)
{
	const struct tenant *parent = provision->tenant->parent;
	_cleanup_(tenant_config_freep) struct tenant_config *config = NULL;
	int r;

	if (parent && parent->is_removed)
		return explain(reason, ENOENT,
			       "tenant: \"%s\" is no longer in the configuration; put it back",
			       parent->name);
	config = document_resolve(document, parent ? parent->config : NULL);
	if (!config)
		return explain_no_memory(reason);
	r = parent ? narrow(config, parent->config, reason) : 0;
	if (r < 0)
		return r;

	tenant_configure(provision->tenant, TAKE_PTR(config));
	return 0;
}

void provision_configure(struct provision *provision)
{
	/* Its objects may need the limits of the proposal. */
	const struct document *document =
		provision->is_building_proposal ? provision->proposal : provision->document;
	struct reason reason;

	if (!document)
		return;
	*provision->status.trouble.text = '\0';
	provision->tenant->is_suspended = take_policy(provision, document, &reason) < 0;
	if (provision->tenant->is_suspended)
		explain(&provision->status.trouble, 0, "it is suspended, and admits nobody: %s",
			reason.text);
	tenant_note_change(provision->tenant);
}

/* The tenant whose sessions must follow a change of it, or NULL if it takes ports from them all. */
static const struct tenant *find_affected(const struct provision *provision)
{
	return tenant_names_ports(provision->tenant) ? NULL : provision->tenant;
}

/* As provision_configure(), and tells the sessions. */
static void reconfigure(struct provision *provision)
{
	struct session *session;

	provision_configure(provision);
	list_for_each(session, &provision->provisions->sessions->all, in_sessions)
		if (!find_affected(provision) || session->tenant == provision->tenant)
			session_reconfigure(session);
}

void provision_leave(struct provision *provision, const char *farewell)
{
	struct session *session;

	provision->status.state = PROVISION_LEAVING;
	provision->tenant->is_removed = true;
	*provision->status.trouble.text = '\0';
	document_freep(&provision->document);
	provision->document = NULL;
	event_del(provision->expiry);
	socket_dir_remove(&provision->socket_dir);
	list_for_each(session, &provision->provisions->sessions->all, in_sessions)
		if (session->tenant == provision->tenant)
			session_end(session, farewell);
	tenant_note_change(provision->tenant);
}

/* Connections: "socket" gives ordinary sessions, and "held" the held one */

static int admit(void *data, int connection, struct identity *peer, struct reason *reason)
{
	const struct provision *provision = data;

	return admission_enqueue(provision->provisions->admission, provision->tenant, connection,
				 peer, reason);
}

static int attach(void *data, int connection, struct identity *peer, struct reason *reason)
{
	struct provision *provision = data;
	struct holder *holder = &provision->holder;
	struct refusal refusal;
	const int r = admission_check(provision->tenant, connection, peer, reason);

	if (r < 0)
		return r;
	tenant_note_change(provision->tenant);
	if (!holder->session && holder_start(holder, &provision->document->held) < 0)
		return admission_refuse(provision->tenant, peer, &holder->failure, reason);
	if (session_attach(holder->session, connection, peer, &refusal) < 0)
		return admission_refuse(provision->tenant, peer, &refusal, reason);
	return 0;
}

static const struct service services[PROVISION_SOCKETS] = {
	{ "socket", 0666, admit, session_send_farewell, .stays = true },
	{ "held", 0666, attach, session_send_farewell, .stays = true },
};

static int open_sockets(struct provision *provision, const struct document *document,
			struct reason *reason)
{
	return socket_dir_open(&provision->socket_dir, !document->has_user, services, provision,
			       reason);
}

/* Proposals that do not succeed, and deletes */

/* `outcome.reason` has been set. */
static void refuse_proposal(struct provision *provision, int error)
{
	static const char farewell[] = "the apply that was making these objects did not succeed";
	const bool was_building = provision->is_building_proposal;

	provision->outcome.error = error;
	document_free(TAKE_PTR(provision->proposal));
	provision->is_building_proposal = false;
	if (!provision->document) {
		provision_leave(provision, farewell);
	} else if (was_building) {
		if (provision->holder.session)
			session_end(provision->holder.session, farewell);
		reconfigure(provision);
	}
	tenant_note_change(provision->tenant);
}

void provision_withdraw(struct provision *provision)
{
	if (!provision->proposal)
		return;
	explain(&provision->outcome.reason, 0, "the apply was withdrawn");
	refuse_proposal(provision, ECANCELED);
}

void provision_propose(struct provision *provision, struct document *document)
{
	provision->proposal = document;
	tenant_note_change(provision->tenant);
}

int provision_remove(struct provision *provision, const char *farewell, struct reason *reason)
{
	const char *name = provision->tenant->name;
	struct provision_waiter *waiter;
	const int r = archive_remove(provision->provisions->runtime, name, reason);

	if (r < 0)
		return r;
	list_for_each(waiter, &provision->waiters, in_waiters)
		waiter->is_overtaken = true;
	if (provision->document || provision->status.state == PROVISION_DAMAGED) {
		log_line(LOG_INFO, "removing provision %s: %s", name, farewell);
		provision_leave(provision, farewell);
	}
	provision_withdraw(provision);
	return 0;
}

/*
 * The ttl, which counts from the last apply or the last client, whichever is later. A timer counts
 * it, so a step of the wall clock does not matter while the daemon runs. The date in the file is
 * for the next process, which grants a whole ttl if it finds 0 there and no client.
 */

/* The provision's dates if `document` were applied now. */
static struct dates ttl_renewed(const struct provision *provision, const struct document *document)
{
	const bool counts = document->ttl > 0 && provision_count_clients(provision) == 0;

	return (struct dates){
		.created = provision->dates.created,
		.expires = counts ? clock_date_usec() + document->ttl / NSEC_PER_USEC : 0,
	};
}

static void redate(struct provision *provision, const struct dates *dates)
{
	const int r =
		archive_redate(provision->provisions->runtime, provision->tenant->name, dates);

	provision->dates = *dates;
	event_del(provision->expiry);
	if (r < 0)
		log_limited(&provision->tenant->log, LOG_WARNING,
			    "cannot record its deadline, so a restart may go by an older one: %s",
			    strerror(-r));
}

/* Starts or stops the count, as its clients require. It has a document. */
static void ttl_update(struct provision *provision)
{
	const struct dates renewed = ttl_renewed(provision, provision->document);
	const uint64_t now = clock_date_usec();
	uint64_t expires;

	if ((renewed.expires == 0) != (provision->dates.expires == 0))
		redate(provision, &renewed);
	expires = MIN(provision->dates.expires, renewed.expires);
	if (expires && !provision->proposal && !evtimer_pending(provision->expiry, NULL))
		timer_start(provision->expiry, expires - MIN(expires, now));
}

static void on_expiry(_unused_ int fd, _unused_ short what, void *data)
{
	struct provision *provision = data;
	struct reason reason;

	/* A client or an apply may have come in this very turn of the loop. */
	if (provision->provisions->is_closed || provision->proposal ||
	    provision_count_clients(provision) > 0)
		return;
	if (provision_remove(provision, "the provision had no client for its ttl", &reason) == 0)
		return;
	log_limited(&provision->tenant->log, LOG_ERR, "it has expired: %s", reason.text);
	provision->dates = ttl_renewed(provision, provision->document);
	ttl_update(provision);
}

/*
 * A proposal's way into force: first its objects, and then in one turn of the event loop its
 * directory and its file. So nobody connects to a provision that may yet fail.
 */

static Vb__Admin__Applied__Change compare(const struct document *old, const struct document *new)
{
	if (!old)
		return VB__ADMIN__APPLIED__CHANGE__CREATED;
	return strcmp(old->text, new->text) == 0 ? VB__ADMIN__APPLIED__CHANGE__UNCHANGED
						 : VB__ADMIN__APPLIED__CHANGE__UPDATED;
}

/* The file comes last. Until it is there, the next process would clear the rest away. */
static int write_files(struct provision *provision, const struct dates *dates,
		       struct reason *reason)
{
	const struct runtime *runtime = provision->provisions->runtime;
	int r = 0;

	if (provision->outcome.change == VB__ADMIN__APPLIED__CHANGE__UNCHANGED &&
	    archive_redate(runtime, provision->tenant->name, dates) == 0)
		return 0;
	if (!provision->document) {
		socket_dir_remove(&provision->socket_dir);
		r = open_sockets(provision, provision->proposal, reason);
	}
	return r < 0 ? r : archive_write(runtime, provision->proposal, dates, reason);
}

static int commit(struct provision *provision, struct reason *reason)
{
	const struct dates dates = ttl_renewed(provision, provision->proposal);
	int r;

	provision->outcome.change = compare(provision->document, provision->proposal);
	r = write_files(provision, &dates, reason);
	if (r < 0)
		return r;

	document_freep(&provision->document);
	provision->document = TAKE_PTR(provision->proposal);
	provision->is_building_proposal = false;
	provision->outcome.error = 0;
	provision->holder.n_retries = 0;
	provision->dates = dates;
	event_del(provision->expiry);
	if (provision->outcome.change == VB__ADMIN__APPLIED__CHANGE__UNCHANGED &&
	    !provision->tenant->is_suspended)
		return 0;

	reconfigure(provision);
	log_line(LOG_INFO, "applied provision %s", provision->tenant->name);
	manager_note_change();
	return 0;
}

static int refuse_for_holder(const struct holder *holder, struct reason *reason)
{
	*reason = holder->failure.reason;
	return -holder->failure.error;
}

static int build(struct provision *provision, struct reason *reason)
{
	const int r = take_policy(provision, provision->proposal, reason);

	provision->is_building_proposal = true;
	if (r == 0 && holder_start(&provision->holder, &provision->proposal->held) < 0)
		return refuse_for_holder(&provision->holder, reason);
	return r;
}

/* The first key whose change a held session could not follow, or NULL. */
static const char *find_fixed_key(const struct document *old, const struct document *new)
{
	if (old->user != new->user)
		return "user";
	return narrow_find_change_of_view(old->settings, new->settings);
}

/*
 * A held session has what its programs left in its memory, and its view can only narrow. This
 * comes just before the commit, since an attach may start the session at any time until then.
 */
static int check_held_session(const struct provision *provision, struct reason *reason)
{
	const struct document *old = provision->document;
	const char *key;

	if (!old || (old->held.n_objects == 0 && !provision->holder.session))
		return 0;
	key = find_fixed_key(old, provision->proposal);
	if (!key)
		return 0;
	return explain(
		reason, EINVAL,
		"%s: it cannot change like this while the provision has a held session, which keeps its memory, and can only lose devices, ports, GIDs and CPUs; delete the provision first",
		key);
}

/* A session that is starting or ending is waited for. If it fails, the proposal gets its own. */
static int advance(struct provision *provision, struct reason *reason)
{
	const struct holder *holder = &provision->holder;
	const int r = check_held_session(provision, reason);

	if (r < 0)
		return r;
	if (provision->proposal->held.n_objects == 0 || holder_is_ready(holder))
		return commit(provision, reason);
	if (holder->session)
		return 0;
	return provision->is_building_proposal ? refuse_for_holder(holder, reason)
					       : build(provision, reason);
}

static void pursue_proposal(struct provision *provision)
{
	const int r = advance(provision, &provision->outcome.reason);

	if (r < 0)
		refuse_proposal(provision, -r);
}

/* The next step */

static void keep_objects(struct provision *provision)
{
	const Vb__Link__Held *held = &provision->document->held;
	uint64_t delay;

	if (held->n_objects == 0 || provision->proposal || !tenant_is_open(provision->tenant))
		return;
	delay = holder_retry(&provision->holder, held);
	if (delay > 0)
		timer_start(provision->status.step, delay / NSEC_PER_USEC + 1);
}

/* A waiter may make the provision busy again, or a new one, and may itself wait for that. */
static void release_waiters(struct provision *provision)
{
	const struct provision_outcome outcome = provision->outcome;
	struct provision_waiter *waiter;
	struct list waiters;

	list_init(&waiters);
	list_move_all(&waiters, &provision->waiters);
	if (provision->status.state == PROVISION_LEAVING)
		provision_free(provision);
	list_for_each(waiter, &waiters, in_waiters) {
		list_remove(&waiter->in_waiters);
		waiter->finish(waiter, &outcome);
	}
}

static bool is_settled(const struct provision *provision)
{
	if (provision->status.state == PROVISION_LEAVING)
		return provision->tenant->account.used.of[VB__RESOURCE__SESSIONS] == 0;
	return !provision->proposal &&
	       (list_is_empty(&provision->waiters) ||
		!sessions_lag(provision->provisions->sessions, find_affected(provision)));
}

static void on_step(_unused_ int fd, _unused_ short what, void *data)
{
	struct provision *provision = data;

	if (provision->provisions->is_closed)
		return;
	if (provision->proposal)
		pursue_proposal(provision);
	if (provision->document) {
		keep_objects(provision);
		ttl_update(provision);
	}
	if (is_settled(provision))
		release_waiters(provision);
}

/* Making and loading */

static int adopt_parent(struct provision *provision, const char *name, struct reason *reason)
{
	struct tenant *parent = tenants_recall(provision->provisions->tenants, name);

	if (!parent)
		return explain_no_memory(reason);
	if (parent->provision)
		return explain(reason, EINVAL, "its tenant \"%s\" is a provision", name);
	tenant_set_parent(provision->tenant, parent);
	return 0;
}

int provision_recall_parent(struct provision *provision, const char *name)
{
	const struct tenant *tenant = provision->tenant;
	struct reason reason;

	if (provision->status.state != PROVISION_DAMAGED || !*name || tenant->parent)
		return 0;
	/* If a provision has taken the name, there is no parent to count against. */
	return adopt_parent(provision, name, &reason) == -ENOMEM ? -ENOMEM : 0;
}

void provision_load(struct provision *provision)
{
	_cleanup_(document_freep) struct document *document = NULL;
	struct reason reason;
	int r = archive_read(provision->provisions->runtime, provision->tenant->name, &document,
			     &provision->dates, &reason);

	if (r == 0 && *document->tenant)
		r = adopt_parent(provision, document->tenant, &reason);
	if (r == 0)
		r = open_sockets(provision, document, &reason);
	if (r < 0) {
		socket_dir_close(&provision->socket_dir);
		provision->status.state = PROVISION_DAMAGED;
		explain(&provision->status.trouble, 0,
			"it was not loaded, and admits nobody: %s; put that right and restart verbsd, or delete the provision",
			reason.text);
		return;
	}
	provision->document = TAKE_PTR(document);
	provision_configure(provision);
}

DEFINE_CLEANUP(struct provision *, provision_free)

int provision_new(struct provisions *provisions, const char *name, struct provision **out)
{
	_cleanup_(provision_freep) struct provision *provision = calloc(1, sizeof(*provision));
	struct event_base *events = provisions->sessions->events;

	if (!provision)
		return -ENOMEM;
	provision->provisions = provisions;
	provision->id = ++provisions->last_id;
	provision->dates.created = clock_date_usec();
	list_init(&provision->waiters);
	list_append(&provisions->all, &provision->in_provisions);
	provisions->count++;

	provision->status.step = evtimer_new(events, on_step, provision);
	provision->expiry = evtimer_new(events, on_expiry, provision);
	provision->tenant = tenants_recall(provisions->tenants, name);
	if (!provision->status.step || !provision->expiry || !provision->tenant)
		return -ENOMEM;
	provision->tenant->provision = &provision->status;
	provision->socket_dir =
		(struct socket_dir){ events, provisions->runtime, provision->tenant->name };
	provision->holder = (struct holder){ provisions->sessions, provision->tenant };
	*out = TAKE_PTR(provision);
	return 0;
}

void provision_free(struct provision *provision)
{
	socket_dir_close(&provision->socket_dir);
	event_freep(&provision->status.step);
	event_freep(&provision->expiry);
	document_freep(&provision->document);
	document_freep(&provision->proposal);
	if (provision->tenant) {
		provision->tenant->provision = NULL;
		provision->tenant->is_removed = true;
		tenant_collect(provision->tenant);
	}
	list_remove(&provision->in_provisions);
	provision->provisions->count--;
	manager_note_change();
	free(provision);
}
