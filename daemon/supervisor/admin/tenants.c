/* SPDX-License-Identifier: MIT */
/* An admin's requests about tenants, and about the configuration that makes them. */
#include "daemon/supervisor/admin/tenants.h"

#include <errno.h>

/* A tenant takes far more memory to describe. */
#define PAGE_TENANTS 32

/* A Tenant, and room for all that it points to. */
struct tenant_entry {
	Vb__Admin__Tenant message;
	Vb__Admin__RefusalCount counts[CONFIG_KEY_COUNT + 1], *count_pointers[CONFIG_KEY_COUNT + 1];
	char *texts[CONFIG_LIST_COUNT][LIST_MAX_PEERS];
	Vb__Admin__Setting lists[CONFIG_LIST_COUNT], *list_pointers[CONFIG_LIST_COUNT];
};

static void describe_counts(struct refusal_file *file, struct tenant_entry *entry)
{
	for (size_t i = 0; i < file->n_counts; i++) {
		vb__admin__refusal_count__init(&entry->counts[i]);
		entry->counts[i].key = file->counts[i].key;
		entry->counts[i].count = file->counts[i].count;
		entry->count_pointers[i] = &entry->counts[i];
	}
	entry->message.refusals = entry->count_pointers;
	entry->message.n_refusals = file->n_counts;
	entry->message.program_refusals = file->of_origin[VB__ORIGIN__ORIGIN_PROGRAM];
	entry->message.has_program_refusals = entry->message.program_refusals > 0;
	entry->message.error_completions = file->of_origin[VB__ORIGIN__ORIGIN_COMPLETION];
	entry->message.has_error_completions = entry->message.error_completions > 0;
}

static void describe_lists(const struct tenant_config *config, struct tenant_entry *entry)
{
	size_t i = 0;

	config_for_each_key(key) {
		Vb__Admin__Setting *setting = &entry->lists[i];

		if (key->kind != KEY_LIST)
			continue;
		vb__admin__setting__init(setting);
		setting->key = (char *)key->name;
		setting->values = entry->texts[i];
		setting->n_values = item_list_texts(key->type, tenant_config_list(config, key),
						    setting->values);
		entry->list_pointers[i++] = setting;
	}
	entry->message.settings = entry->list_pointers;
	entry->message.n_settings = CONFIG_LIST_COUNT;
}

static const ProtobufCMessage *describe_tenant(struct tenant *tenant, struct tenant_entry *entry)
{
	Vb__Admin__Tenant *message = &entry->message;

	vb__admin__tenant__init(message);
	message->name = tenant->name;
	message->n_limits = message->n_used = RESOURCE_COUNT;
	message->limits = tenant->account.limits.of;
	message->used = tenant->account.used.of;
	message->n_rates = RATE_COUNT;
	message->rates = tenant->config->rates;
	message->traffic = &tenant->traffic;
	message->has_listeners = message->has_connections = message->has_rejected_requests = true;
	message->listeners = tenant->cm.listeners;
	message->connections = tenant->cm.connections;
	message->rejected_requests = tenant->cm.rejected;
	message->users = tenant->config->users.ids;
	message->n_users = tenant->config->users.count;
	message->user_ranges = tenant->config->users.bounds;
	message->n_user_ranges = tenant->config->users.n_bounds;
	message->group_ranges = tenant->config->groups.bounds;
	message->n_group_ranges = tenant->config->groups.n_bounds;
	message->groups = tenant->config->groups.ids;
	message->n_groups = tenant->config->groups.count;
	/* A provision's tenant also has `is_removed` until it gets its first policy. */
	message->has_removed = message->removed =
		tenant->provision ? tenant->provision->state == PROVISION_LEAVING
				  : tenant->is_removed;
	message->has_provision = message->provision = tenant->provision != NULL;
	message->parent = tenant->parent ? tenant->parent->name : NULL;
	describe_counts(&tenant->refusals, entry);
	describe_lists(tenant->config, entry);
	return &message->base;
}

static void read_all_pages(const struct sessions *sessions)
{
	struct session *session;

	list_for_each(session, &sessions->all, in_sessions)
		session_read_page(session);
}

/* A cursor is the generation, and then the tenant's place. */
static uint64_t cursor_at(const struct tenant *tenant)
{
	return (uint64_t)tenant->tenants->generation << 32 | tenant->place;
}

int admin_list_tenants(const struct request *request, uint64_t cursor)
{
	_cleanup_(freep) struct tenant_entry *entries = malloc(PAGE_TENANTS * sizeof(*entries));
	Vb__Admin__TenantList page = VB__ADMIN__TENANT_LIST__INIT;
	Vb__Admin__Tenant *pointers[PAGE_TENANTS];
	struct tenant *tenant;
	size_t bytes = 0;

	if (!entries)
		return reply_no_memory(request);
	if (cursor && cursor >> 32 != request->scope->tenants->generation)
		return reply_refusal(request, ESTALE,
				     "a reload came in the middle of the listing; start it again");

	read_all_pages(request->scope->sessions);
	list_for_each(tenant, &request->scope->tenants->all, in_tenants) {
		page.next = cursor_at(tenant);
		if (page.next < cursor)
			continue;
		page.has_next =
			page.n_tenants == PAGE_TENANTS ||
			!reply_page_fits(&bytes, describe_tenant(tenant, &entries[page.n_tenants]));
		if (page.has_next)
			break;
		pointers[page.n_tenants] = &entries[page.n_tenants].message;
		page.n_tenants++;
	}
	page.tenants = pointers;
	return reply_send(request, REPLY(TENANTS, tenants, &page));
}

int admin_match(const struct request *request, const Vb__Admin__Match *asked)
{
	const struct identity peer = {
		.uid = asked->uid,
		.groups = asked->groups,
		.n_groups = asked->n_groups,
	};
	struct tenant *tenant = tenants_match(request->scope->tenants, &peer);
	struct tenant_entry entry;
	struct reason reason;

	if (!tenant) {
		admission_explain_denial(&reason, asked->uid);
		return reply_refusal(request, ENOENT, "%s", reason.text);
	}
	read_all_pages(request->scope->sessions);
	describe_tenant(tenant, &entry);
	return reply_send(request, REPLY(TENANT, tenant, &entry.message));
}

/* The cursor is the least id that is still to be listed. */
int admin_list_refusals(const struct request *request, const Vb__Admin__ListRefusals *asked)
{
	const struct tenant *tenant =
		asked->tenant ? tenants_find(request->scope->tenants, asked->tenant) : NULL;
	Vb__Admin__RefusalList page = VB__ADMIN__REFUSAL_LIST__INIT;
	Vb__Admin__RefusalRecord *pointers[PAGE_ENTRIES];
	struct refusal_entry *entry;
	size_t bytes = 0;

	if (asked->tenant && !tenant)
		return reply_no_tenant(request, asked->tenant);
	list_for_each(entry, &request->scope->tenants->refusals.entries, in_book) {
		if (entry->message.id < asked->page->cursor ||
		    (tenant && entry->file != &tenant->refusals))
			continue;
		page.next = entry->message.id;
		page.has_next = page.n_refusals == PAGE_ENTRIES ||
				!reply_page_fits(&bytes, &entry->message.base);
		if (page.has_next)
			break;
		pointers[page.n_refusals++] = &entry->message;
	}
	page.refusals = pointers;
	return reply_send(request, REPLY(REFUSALS, refusals, &page));
}

static void finish_reload_if_in_force(struct session_watch *watch,
				      _unused_ const struct session *session)
{
	static const Vb__Admin__Reply success = VB__ADMIN__REPLY__INIT;
	struct request *request = container_of(watch, struct request, watch);

	if (!sessions_lag(request->scope->sessions, NULL))
		request_finish(request, reply_send(request, &success));
}

static void on_session_changed(struct session_watch *watch, const struct session *session,
			       const struct session_change *change)
{
	if (change->kind == SESSION_NARROWED)
		finish_reload_if_in_force(watch, session);
}

static void on_reloaded(struct reload_waiter *waiter, int error, const char *reason)
{
	struct request *request = container_of(waiter, struct request, reload);

	if (error) {
		request_finish(request, reply_refusal(request, error, "%s", reason));
		return;
	}
	request->watch.ended = finish_reload_if_in_force;
	request->watch.changed = on_session_changed;
	list_append(&request->scope->sessions->watches, &request->watch.in_watches);
	/* This only moves a deadline that is set, which cannot fail. */
	(void)request_defer(
		request, 20,
		"the configuration is in force, but after 20 seconds a session has not given up what it lost, since its worker is busy pinning memory or is stuck in the kernel; reload again to wait for it, or revoke it");
	finish_reload_if_in_force(&request->watch, NULL);
}

int admin_reload(struct request *request)
{
	request->reload.finish = on_reloaded;
	reloader_request(request->scope->reloader, &request->reload);
	return request_defer(
		request, 20,
		"after 20 seconds verbsd is still reading its configuration, or looking up the users and groups in it, and will log the result; check the host's name service, or write numeric ids");
}
