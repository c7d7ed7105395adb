/* SPDX-License-Identifier: MIT */
/* The requests of the admin socket, and the results that they give: NULL without memory. */
#include <assert.h>
#include <stdbool.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "lib/admin/call.h"
#include "lib/core/error.h"
#include "lib/core/result.h"
#include "lib/core/tenant.h"
#include "proto/names.h"

static_assert(sizeof(uid_t) == sizeof(uint32_t) && sizeof(gid_t) == sizeof(uint32_t),
	      "ids are copied as they come");
static_assert((int)VB_KIND_CM_ID == (int)LAST_KIND, "enum vb_kind is the protocol's Kind");

const char *vb_kind_str(enum vb_kind kind)
{
	return kind_key((Vb__Kind)kind);
}

/* Room for `count` pointers and their NULL. */
static void *add_list(void *result, size_t count)
{
	return result_copy(result, NULL, (count + 1) * sizeof(void *));
}

static const char **add_texts(void *result, const ProtobufCBinaryData *from, size_t count)
{
	const char **texts = add_list(result, count);

	for (size_t i = 0; texts && i < count; i++)
		texts[i] = result_bytes(result, from[i]);
	return texts;
}

static const struct vb_traffic *add_traffic(void *result, const Vb__Admin__Traffic *from)
{
	struct vb_traffic traffic = { .size = sizeof(traffic) };

	if (from) {
		traffic.sent_messages = from->sent_messages;
		traffic.sent_bytes = from->sent_bytes;
		traffic.received_messages = from->received_messages;
		traffic.received_bytes = from->received_bytes;
	}
	return result_copy(result, &traffic, sizeof(traffic));
}

static struct vb_session_info *result_of_session(const Vb__Admin__Session *from)
{
	struct vb_session_info *entry = result_new(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct vb_session_info){
		.size = sizeof(*entry),
		.id = from->id,
		.tenant = result_string(entry, from->tenant),
		.uid = from->uid,
		.pid = (pid_t)from->pid,
		.process = result_bytes(entry, from->process),
		.cgroup = result_bytes(entry, from->cgroup),
		.worker_pid = (pid_t)from->worker_pid,
		.stale = from->stale,
		.started_usec = from->started_usec,
		.used = result_amounts(entry, from->used, from->n_used),
		.traffic = add_traffic(entry, from->traffic),
	};
	return result_finish(entry);
}

static const struct vb_refusal_count **add_counts(void *result, const Vb__Admin__Tenant *from)
{
	const struct vb_refusal_count **list = add_list(result, from->n_refusals);

	for (size_t i = 0; list && i < from->n_refusals; i++) {
		const struct vb_refusal_count count = {
			.size = sizeof(count),
			.key = result_string(result, from->refusals[i]->key),
			.count = from->refusals[i]->count,
		};

		list[i] = result_copy(result, &count, sizeof(count));
	}
	return list;
}

static const struct vb_setting *add_setting(void *result, const Vb__Admin__Setting *from)
{
	const char **values = add_list(result, from->n_values);
	const struct vb_setting setting = {
		.size = sizeof(setting),
		.key = result_string(result, from->key),
		.values = values,
	};

	for (size_t i = 0; values && i < from->n_values; i++)
		values[i] = result_string(result, from->values[i]);
	return result_copy(result, &setting, sizeof(setting));
}

static struct vb_tenant_info *result_of_tenant(const Vb__Admin__Tenant *from)
{
	struct vb_tenant_info *entry = result_new(sizeof(*entry));
	const struct vb_setting **settings;

	if (!entry)
		return NULL;
	settings = add_list(entry, from->n_settings);
	for (size_t i = 0; settings && i < from->n_settings; i++)
		settings[i] = add_setting(entry, from->settings[i]);
	*entry = (struct vb_tenant_info){
		.size = sizeof(*entry),
		.name = result_string(entry, from->name),
		.limits = result_amounts(entry, from->limits, from->n_limits),
		.used = result_amounts(entry, from->used, from->n_used),
		.rates = result_rates(entry, from->rates, from->n_rates),
		.traffic = add_traffic(entry, from->traffic),
		.refusals = add_counts(entry, from),
		.users = result_copy(entry, from->users, from->n_users * sizeof(uid_t)),
		.n_users = from->n_users,
		.groups = result_copy(entry, from->groups, from->n_groups * sizeof(gid_t)),
		.n_groups = from->n_groups,
		.settings = settings,
		.program_refusals = from->program_refusals,
		.error_completions = from->error_completions,
		.listeners = from->listeners,
		.connections = from->connections,
		.rejected_requests = from->rejected_requests,
		.removed = from->removed,
		.provision = from->provision,
		.parent = result_string(entry, from->parent),
		.user_ranges = result_copy(entry, from->user_ranges,
					   from->n_user_ranges * sizeof(uint32_t)),
		.n_user_ranges = from->n_user_ranges / 2,
		.group_ranges = result_copy(entry, from->group_ranges,
					    from->n_group_ranges * sizeof(uint32_t)),
		.n_group_ranges = from->n_group_ranges / 2,
	};
	return result_finish(entry);
}

static const union ibv_gid *add_gid(void *result, const ProtobufCBinaryData *from)
{
	return from->len == sizeof(union ibv_gid) ? result_copy(result, from->data, from->len)
						  : NULL;
}

static struct vb_object_info *result_of_object(const Vb__ObjectInfo *from)
{
	struct vb_object_info *entry = result_new(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct vb_object_info){
		.size = sizeof(*entry),
		.handle = from->handle,
		.kind = (enum vb_kind)from->kind,
		.parent = from->parent,
		.support = (enum vb_support)from->support,
		.device = result_string(entry, from->device),
		.name = result_string(entry, from->name),
		.address = from->address,
		.length = from->length,
		.iova = from->has_iova || from->kind != VB__KIND__KIND_MR ? from->iova
									  : from->address,
		.access = from->access,
		.td = from->td,
		.depth = from->depth,
		.qp_num = from->qp_num,
		.qp_type = from->qp_type,
		.qp_state = from->qp_state,
		.send_cq = from->send_cq,
		.recv_cq = from->recv_cq,
		.srq = from->srq,
		.throttled = from->throttled,
		.port = from->port,
		.peer_lid = from->peer_lid,
		.peer_qp_num = from->peer_qp_num,
		.mw_type = from->mw_type,
		.peer_gid = add_gid(entry, &from->peer_gid),
		.cm_state = from->has_cm_state ? (enum vb_cm_state)from->cm_state : 0,
		.local_address = add_gid(entry, &from->local_address),
		.peer_address = add_gid(entry, &from->peer_address),
		.local_port = from->local_port,
		.peer_port = from->peer_port,
		.qp = from->qp,
		.waiting_requests = from->waiting_requests,
	};
	return result_finish(entry);
}

static struct vb_refusal_info *result_of_refusal(const Vb__Admin__RefusalRecord *from)
{
	struct vb_refusal_info *entry = result_new(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct vb_refusal_info){
		.size = sizeof(*entry),
		.id = from->id,
		.time_usec = from->time_usec,
		.tenant = result_string(entry, from->tenant),
		.session = from->session,
		.uid = from->uid,
		.pid = (pid_t)from->pid,
		.process = result_bytes(entry, from->process),
		.cgroup = result_bytes(entry, from->cgroup),
		.error = (int)from->error,
		.reason = result_bytes(entry, from->reason),
		.key = result_string(entry, from->key),
		.limit = from->limit,
		.used = from->used,
		.asked = from->asked,
		.origin = (enum vb_origin)from->origin,
	};
	return result_finish(entry);
}

static struct vb_provision_info *result_of_provision(const Vb__Admin__Provision *from)
{
	struct vb_provision_info *entry = result_new(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct vb_provision_info){
		.size = sizeof(*entry),
		.name = result_string(entry, from->name),
		.tenant = result_string(entry, from->tenant),
		.user = from->has_user ? from->user : (uid_t)-1,
		.clients = from->clients,
		.directory = result_bytes(entry, from->directory),
		.socket = result_bytes(entry, from->socket),
		.created_usec = from->created_usec,
		.ttl_usec = from->ttl_usec,
		.expires_usec = from->expires_usec,
		.held_session = from->held_session,
		.attached = from->attached,
		.trouble = from->has_trouble ? result_bytes(entry, from->trouble) : NULL,
		.document = from->has_document ? result_bytes(entry, from->document) : NULL,
		.warnings = add_texts(entry, from->warnings, from->n_warnings),
	};
	return result_finish(entry);
}

static struct vb_daemon_info *result_of_daemon(const Vb__Admin__Status *from)
{
	struct vb_daemon_info *entry = result_new(sizeof(*entry));

	if (!entry)
		return NULL;
	*entry = (struct vb_daemon_info){
		.size = sizeof(*entry),
		.version = result_string(entry, from->version),
		.pid = (pid_t)from->pid,
		.uid = from->uid,
		.groups = result_copy(entry, from->groups, from->n_groups * sizeof(gid_t)),
		.n_groups = from->n_groups,
		.memlock_limit = from->memlock_limit,
		.descriptor_limit = from->descriptor_limit,
		.memlock_exempt = from->memlock_exempt,
		.config_path = result_bytes(entry, from->config_path),
		.started_usec = from->started_usec,
		.loaded_usec = from->loaded_usec,
		.denied = from->denied,
		.warnings = add_texts(entry, from->warnings, from->n_warnings),
	};
	return result_finish(entry);
}

/* Requests that take one exchange */

/* They must fit a frame. */
#define MAX_GROUPS 8192

int vb_admin_match_tenant(struct vb_admin *admin, uid_t uid, const gid_t *groups, size_t n_groups,
			  struct vb_tenant_info **out)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__Match request = VB__ADMIN__MATCH__INIT;
	struct vb_tenant_info *tenant;
	int r;

	if (n_groups > MAX_GROUPS)
		return fail(E2BIG, "%zu groups are too many; pass at most %d", n_groups,
			    MAX_GROUPS);
	request.uid = uid;
	request.groups = (gid_t *)groups;
	request.n_groups = n_groups;
	r = admin_call(admin, ADMIN_REQUEST(MATCH, match, &request), VB__ADMIN__REPLY__BODY_TENANT,
		       &frame);
	if (r < 0)
		return r;

	tenant = result_of_tenant(reply_in(&frame)->tenant);
	if (!tenant)
		return fail_no_memory();
	*out = tenant;
	return 0;
}

void vb_admin_free_tenant(struct vb_tenant_info *tenant)
{
	result_free(tenant);
}

static int send_revoke(struct vb_admin *admin, Vb__Admin__Revoke *request)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const int r = admin_call(admin, ADMIN_REQUEST(REVOKE, revoke, request),
				 VB__ADMIN__REPLY__BODY_REVOKED, &frame);

	return r < 0 ? r : (int)reply_in(&frame)->revoked->sessions;
}

int vb_admin_revoke_session(struct vb_admin *admin, uint64_t session)
{
	Vb__Admin__Revoke request = VB__ADMIN__REVOKE__INIT;

	request.target_case = VB__ADMIN__REVOKE__TARGET_SESSION;
	request.session = session;
	return send_revoke(admin, &request);
}

int vb_admin_revoke_tenant(struct vb_admin *admin, const char *tenant)
{
	Vb__Admin__Revoke request = VB__ADMIN__REVOKE__INIT;

	if (!tenant)
		return fail(EINVAL, "the tenant is NULL; name the one to revoke");
	request.target_case = VB__ADMIN__REVOKE__TARGET_TENANT;
	request.tenant = (char *)tenant;
	return send_revoke(admin, &request);
}

int vb_admin_reload(struct vb_admin *admin)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__Reload request = VB__ADMIN__RELOAD__INIT;

	return admin_call(admin, ADMIN_REQUEST(RELOAD, reload, &request),
			  VB__ADMIN__REPLY__BODY__NOT_SET, &frame);
}

static int give_provision(const Vb__Admin__Provision *from, struct vb_provision_info **out)
{
	struct vb_provision_info *provision = result_of_provision(from);

	if (!provision)
		return fail_no_memory();
	*out = provision;
	return 0;
}

int vb_admin_apply_provision(struct vb_admin *admin, const char *document, size_t length,
			     struct vb_provision_info **out)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__ApplyProvision request = VB__ADMIN__APPLY_PROVISION__INIT;
	int r;

	if (!document)
		return fail(EINVAL, "the document is NULL; pass its JSON");
	if (length > VB_PROVISION_MAX_DOCUMENT)
		return fail(E2BIG, "the document has more than %d bytes; shorten it",
			    VB_PROVISION_MAX_DOCUMENT);
	request.document = (ProtobufCBinaryData){ length, (uint8_t *)document };
	r = admin_call(admin, ADMIN_REQUEST(APPLY_PROVISION, apply_provision, &request),
		       VB__ADMIN__REPLY__BODY_APPLIED, &frame);
	if (r == 0 && out)
		r = give_provision(reply_in(&frame)->applied->provision, out);
	return r < 0 ? r : (int)reply_in(&frame)->applied->change;
}

int vb_admin_query_provision(struct vb_admin *admin, const char *name,
			     struct vb_provision_info **out)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__ProvisionName request = VB__ADMIN__PROVISION_NAME__INIT;
	int r;

	if (!name)
		return fail(EINVAL, "the name is NULL; name the provision to query");
	request.name = (char *)name;
	r = admin_call(admin, ADMIN_REQUEST(QUERY_PROVISION, query_provision, &request),
		       VB__ADMIN__REPLY__BODY_PROVISION, &frame);
	return r < 0 ? r : give_provision(reply_in(&frame)->provision, out);
}

void vb_admin_free_provision(struct vb_provision_info *provision)
{
	result_free(provision);
}

int vb_admin_delete_provision(struct vb_admin *admin, const char *name)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__ProvisionName request = VB__ADMIN__PROVISION_NAME__INIT;
	int r;

	if (!name)
		return fail(EINVAL, "the name is NULL; name the provision to delete");
	request.name = (char *)name;
	r = admin_call(admin, ADMIN_REQUEST(DELETE_PROVISION, delete_provision, &request),
		       VB__ADMIN__REPLY__BODY_DELETED, &frame);
	return r < 0 ? r : reply_in(&frame)->deleted->existed;
}

int vb_admin_query_daemon(struct vb_admin *admin, struct vb_daemon_info **out)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__QueryStatus request = VB__ADMIN__QUERY_STATUS__INIT;
	struct vb_daemon_info *daemon;
	const int r = admin_call(admin, ADMIN_REQUEST(QUERY_STATUS, query_status, &request),
				 VB__ADMIN__REPLY__BODY_STATUS, &frame);

	if (r < 0)
		return r;
	daemon = result_of_daemon(reply_in(&frame)->status);
	if (!daemon)
		return fail_no_memory();
	*out = daemon;
	return 0;
}

void vb_admin_free_daemon(struct vb_daemon_info *daemon)
{
	result_free(daemon);
}

/* Listings, gathered page by page */

/* Twice what the largest session fills. A worker's pages are its own word, and might never end. */
#define MAX_PAGES 8192
#define MAX_RESTARTS 8

struct listing {
	/* Ends with NULL. */
	void **entries;
	size_t count;
	/* The request points to it. It has no cursor after the last page. */
	Vb__Admin__Page page;
	size_t n_pages;
};

/* Makes room for a page's entries, and notes where the next one starts. */
static int open_page(struct listing *listing, size_t count, bool has_next, uint64_t next)
{
	void **entries;

	if (has_next && (next <= listing->page.cursor || ++listing->n_pages == MAX_PAGES))
		return fail(EPROTO, "verbsd's listing does not come to an end; check its log");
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

/* Every kind of page has its entries in a list of the same name as the reply's body. */
#define DEFINE_TAKE(body, entry_of)                                                          \
	static int take_##body(struct listing *listing, const Vb__Admin__Reply *reply)       \
	{                                                                                    \
		const size_t count = reply->body->n_##body;                                  \
		int r = open_page(listing, count, reply->body->has_next, reply->body->next); \
                                                                                             \
		for (size_t i = 0; r == 0 && i < count; i++)                                 \
			r = add_entry(listing, entry_of(reply->body->body[i]));              \
		return r;                                                                    \
	}

DEFINE_TAKE(sessions, result_of_session)
DEFINE_TAKE(tenants, result_of_tenant)
DEFINE_TAKE(objects, result_of_object)
DEFINE_TAKE(refusals, result_of_refusal)
DEFINE_TAKE(provisions, result_of_provision)

static int gather(struct vb_admin *admin, struct listing *listing,
		  const Vb__Admin__Request *request, Vb__Admin__Reply__BodyCase answer,
		  int (*take_page)(struct listing *listing, const Vb__Admin__Reply *reply))
{
	*listing = (struct listing){ .page = VB__ADMIN__PAGE__INIT };
	do {
		_cleanup_(frame_clear) struct frame frame = {};
		int r = admin_call(admin, request, answer, &frame);

		if (r == 0)
			r = take_page(listing, frame.message);
		if (r < 0) {
			result_free_list(listing->entries);
			return r;
		}
	} while (listing->page.has_cursor);
	return (int)listing->count;
}

int vb_admin_list_sessions(struct vb_admin *admin, struct vb_session_info ***list)
{
	struct listing listing;
	const int count =
		gather(admin, &listing, ADMIN_REQUEST(LIST_SESSIONS, list_sessions, &listing.page),
		       VB__ADMIN__REPLY__BODY_SESSIONS, take_sessions);

	if (count >= 0)
		*list = (struct vb_session_info **)listing.entries;
	return count;
}

void vb_admin_free_sessions(struct vb_session_info **list)
{
	result_free_list((void **)list);
}

int vb_admin_list_tenants(struct vb_admin *admin, struct vb_tenant_info ***list)
{
	struct listing listing;
	int count = -ESTALE;

	for (int i = 0; count == -ESTALE && i < MAX_RESTARTS; i++)
		count = gather(admin, &listing,
			       ADMIN_REQUEST(LIST_TENANTS, list_tenants, &listing.page),
			       VB__ADMIN__REPLY__BODY_TENANTS, take_tenants);
	if (count >= 0)
		*list = (struct vb_tenant_info **)listing.entries;
	return count;
}

void vb_admin_free_tenants(struct vb_tenant_info **list)
{
	result_free_list((void **)list);
}

int vb_admin_list_objects(struct vb_admin *admin, uint64_t session, struct vb_object_info ***list)
{
	Vb__Admin__ListObjects request = VB__ADMIN__LIST_OBJECTS__INIT;
	struct listing listing;
	int count;

	request.session = session;
	request.page = &listing.page;
	count = gather(admin, &listing, ADMIN_REQUEST(LIST_OBJECTS, list_objects, &request),
		       VB__ADMIN__REPLY__BODY_OBJECTS, take_objects);
	if (count >= 0)
		*list = (struct vb_object_info **)listing.entries;
	return count;
}

void vb_admin_free_objects(struct vb_object_info **list)
{
	result_free_list((void **)list);
}

int vb_admin_list_refusals(struct vb_admin *admin, const char *tenant,
			   struct vb_refusal_info ***list)
{
	Vb__Admin__ListRefusals request = VB__ADMIN__LIST_REFUSALS__INIT;
	struct listing listing;
	int count;

	request.tenant = (char *)tenant;
	request.page = &listing.page;
	count = gather(admin, &listing, ADMIN_REQUEST(LIST_REFUSALS, list_refusals, &request),
		       VB__ADMIN__REPLY__BODY_REFUSALS, take_refusals);
	if (count >= 0)
		*list = (struct vb_refusal_info **)listing.entries;
	return count;
}

void vb_admin_free_refusals(struct vb_refusal_info **list)
{
	result_free_list((void **)list);
}

int vb_admin_list_provisions(struct vb_admin *admin, struct vb_provision_info ***list)
{
	struct listing listing;
	const int count = gather(admin, &listing,
				 ADMIN_REQUEST(LIST_PROVISIONS, list_provisions, &listing.page),
				 VB__ADMIN__REPLY__BODY_PROVISIONS, take_provisions);

	if (count >= 0)
		*list = (struct vb_provision_info **)listing.entries;
	return count;
}

void vb_admin_free_provisions(struct vb_provision_info **list)
{
	result_free_list((void **)list);
}
