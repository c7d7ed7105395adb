/* SPDX-License-Identifier: MIT */
/* Sessions and tenants, in the one form that every command gives them. */
#include "client/describe.h"

#include <inttypes.h>

void add_traffic(struct json_object *object, const char *key, const struct vb_traffic *traffic)
{
	struct json_object *counts = add_object(object, key);

	add_count(counts, "sent_messages", traffic->sent_messages);
	add_count(counts, "sent_bytes", traffic->sent_bytes);
	add_count(counts, "received_messages", traffic->received_messages);
	add_count(counts, "received_bytes", traffic->received_bytes);
}

void describe_session(struct json_object *object, const struct vb_session_info *session)
{
	add_count(object, "id", session->id);
	add_text(object, "tenant", session->tenant);
	add_flag(object, "stale", session->stale);
	add_count_if(object, "uid", session->uid != (uid_t)-1, session->uid);
	add_number(object, "pid", session->pid);
	add_text(object, "process", session->process);
	add_text(object, "cgroup", session->cgroup);
	add_number(object, "worker_pid", session->worker_pid);
	add_time(object, "started", session->started_usec);
	add_amounts(object, "held", session->held);
	add_traffic(object, "traffic", session->traffic);
}

void describe_limits(struct json_object *object, const struct vb_amounts *used,
		     const struct vb_amounts *limits, const struct vb_rates *rates)
{
	struct json_object *rate_limits;

	add_amounts(object, "used", used);
	add_amounts(object, "limits", limits);
	rate_limits = add_object(object, "rate_limits");
	for (enum vb_rate rate = 0; vb_rate_str(rate); rate++)
		add_count(rate_limits, vb_rate_str(rate), vb_rate_limit(rates, rate));
}

static void describe_policy(struct json_object *object, const struct vb_tenant_info *tenant)
{
	struct json_object *uids = add_array(object, "uids"),
			   *gids = add_array(object, "group_ids");
	struct json_object *settings = add_object(object, "settings");

	for (size_t i = 0; i < tenant->n_users; i++)
		add_count(uids, NULL, tenant->users[i]);
	for (size_t i = 0; i < tenant->n_groups; i++)
		add_count(gids, NULL, tenant->groups[i]);
	for (const struct vb_setting *const *setting = tenant->settings; *setting; setting++)
		add_texts(settings, (*setting)->key, (*setting)->values);
}

void describe_tenant(struct json_object *object, const struct vb_tenant_info *tenant)
{
	struct json_object *refusals;

	add_text(object, "name", tenant->name);
	add_flag(object, "removed", tenant->removed);
	add_flag(object, "provision", tenant->provision);
	add_text(object, "parent", tenant->parent);
	describe_policy(object, tenant);
	describe_limits(object, tenant->used, tenant->limits, tenant->rates);
	add_traffic(object, "traffic", tenant->traffic);
	refusals = add_object(object, "refusals");
	for (const struct vb_refusal_count *const *each = tenant->refusals; *each; each++)
		add_count(refusals, *(*each)->key ? (*each)->key : "other", (*each)->count);
}

uint64_t count_refusals(const struct vb_tenant_info *tenant)
{
	uint64_t total = 0;

	for (const struct vb_refusal_count *const *each = tenant->refusals; *each; each++)
		total += (*each)->count;
	return total;
}

struct quantity_text rate_text(enum vb_rate rate, uint64_t amount)
{
	return rate == VB_RATE_BANDWIDTH ? quantity_rounded_size(amount) : quantity_count(amount);
}

struct quantity_text share_text(uint64_t used, uint64_t limit)
{
	struct quantity_text out = { "-" };

	if (limit > 0)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "%%",
			 MIN(used, QUANTITY_MAX) * 100 / limit);
	return out;
}
