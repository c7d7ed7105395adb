/* SPDX-License-Identifier: MIT */
/* The listings of the admin socket, gathered page by page. */
#include <assert.h>
#include <string.h>

#include "base/cleanup.h"
#include "lib/admin_call.h"
#include "lib/error.h"
#include "proto/resource.h"

static_assert(VB_QUOTA_ODP + 1 == RESOURCE_COUNT, "enum vb_quota is the protocol's Resource");

struct vb_amounts {
	struct amounts all;
};

/* An entry is one allocation, which starts with what the program sees. */
struct session_entry {
	struct vb_session_info info;
	struct vb_amounts held;
	char strings[];
};

struct tenant_entry {
	struct vb_tenant_info info;
	struct vb_amounts limits, used;
	char name[];
};

struct listing {
	/* Ends with NULL. */
	void **entries;
	size_t count;
	/* It has no cursor after the last page. */
	Vb__Admin__Page page;
};

const char *vb_quota_str(enum vb_quota quota)
{
	return (unsigned int)quota < RESOURCE_COUNT ? resource_name((Vb__Resource)quota) : NULL;
}

int vb_quota_is_bytes(enum vb_quota quota)
{
	return (unsigned int)quota < RESOURCE_COUNT && resource_is_bytes((Vb__Resource)quota);
}

uint64_t vb_amount(const struct vb_amounts *amounts, enum vb_quota quota)
{
	return (unsigned int)quota < RESOURCE_COUNT ? amounts->all.of[quota] : 0;
}

static void free_entries(void **entries)
{
	for (size_t i = 0; entries && entries[i]; i++)
		free(entries[i]);
	free(entries);
}

/* Makes room for a page's entries, and notes where the next one starts. */
static int open_page(struct listing *listing, size_t count, bool has_next, uint64_t next)
{
	void **entries;

	if (has_next && next <= listing->page.cursor)
		return fail(EPROTO, "verbsd's listing goes round in a circle; check its log");
	listing->page.has_cursor = has_next;
	listing->page.cursor = next;

	entries = reallocarray(listing->entries, listing->count + count + 1, sizeof(*entries));
	if (!entries)
		return fail_no_memory();
	memset(entries + listing->count, 0, (count + 1) * sizeof(*entries));
	listing->entries = entries;
	return 0;
}

static int add_entry(struct listing *listing, void *entry)
{
	if (!entry)
		return fail_no_memory();
	listing->entries[listing->count++] = entry;
	return 0;
}

static int gather(struct vb_admin *admin, struct listing *listing,
		  int (*fetch_page)(struct vb_admin *admin, struct listing *listing))
{
	*listing = (struct listing){ .page = VB__ADMIN__PAGE__INIT };
	do {
		const int r = fetch_page(admin, listing);

		if (r < 0) {
			free_entries(listing->entries);
			return r;
		}
	} while (listing->page.has_cursor);
	return (int)listing->count;
}

static struct session_entry *copy_session(const Vb__Admin__Session *from)
{
	const size_t tenant_size = strlen(from->tenant) + 1;
	struct session_entry *entry =
		calloc(1, sizeof(*entry) + tenant_size + from->process.len + 1);

	if (!entry)
		return NULL;
	memcpy(entry->strings, from->tenant, tenant_size);
	if (from->process.len > 0)
		memcpy(entry->strings + tenant_size, from->process.data, from->process.len);
	entry->held.all = amounts_from_list(from->held, from->n_held);
	entry->info = (struct vb_session_info){
		.size = sizeof(entry->info),
		.id = from->id,
		.tenant = entry->strings,
		.uid = from->uid,
		.pid = (pid_t)from->pid,
		.process = entry->strings + tenant_size,
		.worker_pid = (pid_t)from->worker_pid,
		.started_usec = from->started_usec,
		.held = &entry->held,
	};
	return entry;
}

static int fetch_sessions(struct vb_admin *admin, struct listing *listing)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__Request request = VB__ADMIN__REQUEST__INIT;
	const Vb__Admin__SessionList *page;
	int r;

	request.body_case = VB__ADMIN__REQUEST__BODY_LIST_SESSIONS;
	request.list_sessions = &listing->page;
	r = admin_call(admin, &request, VB__ADMIN__REPLY__BODY_SESSIONS, &frame);
	if (r < 0)
		return r;

	page = ((const Vb__Admin__Reply *)frame.message)->sessions;
	r = open_page(listing, page->n_sessions, page->has_next, page->next);
	for (size_t i = 0; r == 0 && i < page->n_sessions; i++)
		r = add_entry(listing, copy_session(page->sessions[i]));
	return r;
}

int vb_admin_list_sessions(struct vb_admin *admin, struct vb_session_info ***list)
{
	struct listing listing;
	const int count = gather(admin, &listing, fetch_sessions);

	if (count >= 0)
		*list = (struct vb_session_info **)listing.entries;
	return count;
}

void vb_admin_free_sessions(struct vb_session_info **list)
{
	free_entries((void **)list);
}

static struct tenant_entry *copy_tenant(const Vb__Admin__Tenant *from)
{
	const size_t name_size = strlen(from->name) + 1;
	struct tenant_entry *entry = malloc(sizeof(*entry) + name_size);

	if (!entry)
		return NULL;
	memcpy(entry->name, from->name, name_size);
	entry->limits.all = amounts_from_list(from->limits, from->n_limits);
	entry->used.all = amounts_from_list(from->used, from->n_used);
	entry->info = (struct vb_tenant_info){
		.size = sizeof(entry->info),
		.name = entry->name,
		.limits = &entry->limits,
		.used = &entry->used,
	};
	return entry;
}

static int fetch_tenants(struct vb_admin *admin, struct listing *listing)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__Request request = VB__ADMIN__REQUEST__INIT;
	const Vb__Admin__TenantList *page;
	int r;

	request.body_case = VB__ADMIN__REQUEST__BODY_LIST_TENANTS;
	request.list_tenants = &listing->page;
	r = admin_call(admin, &request, VB__ADMIN__REPLY__BODY_TENANTS, &frame);
	if (r < 0)
		return r;

	page = ((const Vb__Admin__Reply *)frame.message)->tenants;
	r = open_page(listing, page->n_tenants, page->has_next, page->next);
	for (size_t i = 0; r == 0 && i < page->n_tenants; i++)
		r = add_entry(listing, copy_tenant(page->tenants[i]));
	return r;
}

int vb_admin_list_tenants(struct vb_admin *admin, struct vb_tenant_info ***list)
{
	struct listing listing;
	const int count = gather(admin, &listing, fetch_tenants);

	if (count >= 0)
		*list = (struct vb_tenant_info **)listing.entries;
	return count;
}

void vb_admin_free_tenants(struct vb_tenant_info **list)
{
	free_entries((void **)list);
}
