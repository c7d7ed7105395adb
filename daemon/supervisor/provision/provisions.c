/* SPDX-License-Identifier: MIT */
/* The daemon's provisions as a whole: their names, and the start, the reloads and the stop. */
#include "daemon/supervisor/provision/provisions.h"

#include <errno.h>
#include <string.h>

#include "daemon/supervisor/config/narrow.h"

struct provision *provisions_find(const struct provisions *provisions, const char *name)
{
	const struct tenant *tenant = tenants_find(provisions->tenants, name);

	return tenant && strcmp(tenant->name, name) == 0 ? provision_of(tenant) : NULL;
}

static int check_new(const struct provisions *provisions, const char *name, struct reason *reason)
{
	const struct tenant *namesake = tenants_find(provisions->tenants, name);

	if (namesake)
		return explain(
			reason, EEXIST,
			"name: there is a %s \"%s\", and tenants and provisions share their names, in any letter case; choose another",
			namesake->provision ? "provision" : "tenant", namesake->name);
	if (provisions->count >= PROVISIONS_MAX)
		return explain(reason, EDQUOT, "verbsd keeps at most %d provisions; delete one",
			       PROVISIONS_MAX);
	return socket_dir_check_name(provisions->runtime, name, reason);
}

static int refuse_change(const char *path, struct reason *reason)
{
	return explain(
		reason, EINVAL,
		"%s: it differs from the document in force, and cannot change; delete the provision first",
		path);
}

static int check_change(const struct provision *provision, const struct document *document,
			struct reason *reason)
{
	const struct document *old = provision->document;
	char path[32];
	int index;

	if (provision->status.state == PROVISION_DAMAGED)
		return explain(reason, EEXIST, "name: provision \"%s\" exists, but %s",
			       document->name, provision->status.trouble.text);
	if (strcasecmp(old->tenant, document->tenant) != 0)
		return refuse_change("tenant", reason);
	/* Anyone may have opened a directory that a uid guarded, and would be let in without it. */
	if (old->has_user != document->has_user)
		return explain(
			reason, EINVAL,
			"user: it cannot be added or taken away, since that decides who can reach the directory; delete the provision first");

	index = document_compare_objects(old, document);
	if (index < 0)
		return 0;
	snprintf(path, sizeof(path), "objects[%d]", index);
	return refuse_change(path, reason);
}

/* A reload may have narrowed the parent since, and that must not fail the renewal of a ttl. */
static bool is_renewal(const struct provision *provision, const struct document *document)
{
	return provision && !provision->tenant->is_suspended &&
	       strcmp(provision->document->text, document->text) == 0;
}

static int check_parent(const struct tenant *parent, const struct document *document,
			struct reason *reason)
{
	if (parent && parent->provision)
		return explain(
			reason, EINVAL,
			"tenant: \"%s\" is a provision; name a [tenant] of the configuration",
			parent->name);
	if (!parent || parent->is_removed)
		return explain(
			reason, ENOENT,
			"tenant: the configuration has no [tenant %s]; \"verbsctl tenants\" lists them",
			document->tenant);
	return narrow_check(document->settings, parent->config, reason);
}

int provisions_apply(struct provisions *provisions, struct document *document,
		     struct provision **out, struct reason *reason)
{
	struct provision *provision = provisions_find(provisions, document->name);
	struct tenant *parent = tenants_find(provisions->tenants, document->tenant);
	int r = provision ? check_change(provision, document, reason)
			  : check_new(provisions, document->name, reason);

	if (r == 0 && *document->tenant && !is_renewal(provision, document))
		r = check_parent(parent, document, reason);
	if (r < 0)
		return r;

	if (!provision) {
		if (provision_new(provisions, document->name, &provision) < 0)
			return explain_no_memory(reason);
		if (parent)
			tenant_set_parent(provision->tenant, parent);
	}
	provision_propose(provision, document);
	*out = provision;
	return 0;
}

static int refuse_clash(const char *name, struct reason *reason)
{
	return explain(
		reason, EEXIST,
		"[tenant %s] has the name of a provision; rename it, or delete the provision first",
		name);
}

int provisions_check_config(const struct provisions *provisions, const struct config *config,
			    struct reason *reason)
{
	const struct provision *provision;
	const struct tenant_config *tenant;

	list_for_each(provision, &provisions->all, in_provisions)
		list_for_each(tenant, &config->tenants, in_config)
			if (strcasecmp(tenant->name, provision->tenant->name) == 0)
				return refuse_clash(tenant->name, reason);
	return 0;
}

void provisions_configure(struct provisions *provisions)
{
	struct provision *provision;

	list_for_each(provision, &provisions->all, in_provisions)
		provision_configure(provision);
}

/* An apply that names ports waits for the sessions of other tenants too. */
static void wake_applies(struct session_watch *watch)
{
	const struct provisions *provisions = container_of(watch, struct provisions, watch);
	const struct provision *provision;

	list_for_each(provision, &provisions->all, in_provisions)
		if (!list_is_empty(&provision->waiters))
			tenant_note_change(provision->tenant);
}

static void on_session_changed(struct session_watch *watch, const struct session *session,
			       const struct session_change *change)
{
	struct provision *provision = provision_of(session->tenant);

	if (change->kind == SESSION_NARROWED)
		wake_applies(watch);
	if (!provision)
		return;
	if (session == provision->holder.session)
		holder_note_change(&provision->holder, change);
	tenant_note_change(provision->tenant);
}

static void on_session_ended(struct session_watch *watch, const struct session *session)
{
	struct provision *provision = provision_of(session->tenant);

	if (session->compliance.awaited_check > 0 || session->compliance.is_stale)
		wake_applies(watch);
	if (!provision)
		return;
	if (session == provision->holder.session)
		holder_note_end(&provision->holder);
	tenant_note_change(provision->tenant);
}

void provisions_init(struct provisions *provisions)
{
	list_init(&provisions->all);
	provisions->watch.ended = on_session_ended;
	provisions->watch.changed = on_session_changed;
	list_append(&provisions->sessions->watches, &provisions->watch.in_watches);
}

struct loading {
	struct provisions *provisions;
	struct reason *reason;
};

static int load(void *data, const char *name)
{
	const struct loading *loading = data;
	const struct tenant *namesake = tenants_find(loading->provisions->tenants, name);
	struct provision *provision;

	/* The provision's sessions would come back as the tenant's. */
	if (namesake && !namesake->provision && !namesake->is_removed)
		return refuse_clash(namesake->name, loading->reason);
	if (namesake) {
		log_line(LOG_ERR, "provision %s was not loaded, since the name \"%s\" is taken",
			 name, namesake->name);
		return 0;
	}
	if (provision_new(loading->provisions, name, &provision) < 0)
		return explain_no_memory(loading->reason);
	provision_load(provision);
	if (provision_trouble(provision))
		log_line(LOG_ERR, "provision %s: %s", name, provision_trouble(provision));
	return 0;
}

/* A process that died in the midst of an apply or a delete may have left a directory. */
static int clear_if_left(void *data, const char *name)
{
	const struct provisions *provisions = data;
	struct socket_dir socket_dir = { .runtime = provisions->runtime, .name = name };

	if (!provisions_find(provisions, name))
		socket_dir_remove(&socket_dir);
	return 0;
}

/*
 * For a session that is about to be resumed. If no tenant has its provision's name, an apply or a
 * delete was cut short. That makes a provision that is leaving, so that the next one of the name
 * waits for the session's end.
 */
static int recall(struct provisions *provisions, const struct record *record)
{
	const struct tenant *tenant = tenants_find(provisions->tenants, record->tenant);
	struct provision *provision;

	if (tenant)
		return tenant->provision
			       ? provision_recall_parent(provision_of(tenant), record->parent_name)
			       : 0;
	if (!record->is_provisioned)
		return 0;
	if (provision_new(provisions, record->tenant, &provision) < 0)
		return -ENOMEM;
	provision_leave(provision, "the provision has been deleted");
	return 0;
}

int provisions_load(struct provisions *provisions, struct reason *reason)
{
	int r;

	*reason->text = '\0';
	r = archive_list(provisions->runtime, load, &(struct loading){ provisions, reason });
	if (r < 0)
		return *reason->text ? r
				     : runtime_explain(provisions->runtime, -r, "list", "documents",
						       reason);
	socket_dir_list(provisions->runtime, clear_if_left, provisions);
	for (const struct record *record = NULL; (record = records_next(record));)
		if (recall(provisions, record) < 0)
			return explain_no_memory(reason);
	return 0;
}

void provisions_resume(struct provisions *provisions)
{
	struct session *session;

	list_for_each(session, &provisions->sessions->all, in_sessions) {
		struct provision *provision = provision_of(session->tenant);

		if (!session->is_held)
			continue;
		if (provision && !provision->holder.session)
			holder_adopt(&provision->holder, session);
		else
			session_end(session, "the provision has been deleted");
	}
}

void provisions_close(struct provisions *provisions)
{
	struct provision *provision;

	provisions->is_closed = true;
	list_for_each(provision, &provisions->all, in_provisions)
		socket_dir_close(&provision->socket_dir);
}

void provisions_clear(struct provisions *provisions)
{
	struct provision *provision;

	list_remove(&provisions->watch.in_watches);
	list_for_each(provision, &provisions->all, in_provisions)
		provision_free(provision);
}
