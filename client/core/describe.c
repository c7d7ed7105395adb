/* SPDX-License-Identifier: MIT */
/* Sessions and tenants, in the one form that every command gives them. */
#include "client/core/describe.h"

#include "client/core/table.h"
#include "client/core/words.h"

void add_traffic(struct json_object *object, const char *key, const struct vb_traffic *traffic)
{
	struct json_object *counts = add_object(object, key);

	add_count(counts, "sent_messages", traffic->sent_messages);
	add_count(counts, "sent_bytes", traffic->sent_bytes);
	add_count(counts, "received_messages", traffic->received_messages);
	add_count(counts, "received_bytes", traffic->received_bytes);
}

void describe_process(struct json_object *object, uid_t uid, pid_t pid, const char *name,
		      const char *cgroup)
{
	add_count_if(object, "uid", uid != (uid_t)-1, uid);
	/* A script that gave 0 to kill(1) would signal its own process group. */
	add_count_if(object, "pid", pid > 0, (uint64_t)pid);
	add_text(object, "process", *name ? name : NULL);
	add_text(object, "cgroup", *cgroup ? cgroup : NULL);
}

void describe_session(struct json_object *object, const struct vb_session_info *session)
{
	add_count(object, "id", session->id);
	add_text(object, "tenant", session->tenant);
	add_flag(object, "stale", session->stale);
	describe_process(object, session->uid, session->pid, session->process, session->cgroup);
	add_number(object, "worker_pid", session->worker_pid);
	add_time(object, "started", session->started_usec);
	add_amounts(object, "used", session->used);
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

static void add_ranges(struct json_object *object, const char *key,
		       const struct vb_id_range *ranges, size_t count)
{
	struct json_object *array = add_array(object, key);

	for (size_t i = 0; i < count; i++) {
		struct json_object *range = add_object(array, NULL);

		add_count(range, "first", ranges[i].first);
		add_count(range, "last", ranges[i].last);
	}
}

static void describe_policy(struct json_object *object, const struct vb_tenant_info *tenant)
{
	struct json_object *users = add_array(object, "users");
	struct json_object *groups = add_array(object, "groups");
	struct json_object *settings = add_object(object, "settings");

	for (size_t i = 0; i < tenant->n_users; i++)
		add_count(users, NULL, tenant->users[i]);
	for (size_t i = 0; i < tenant->n_groups; i++)
		add_count(groups, NULL, tenant->groups[i]);
	for (const struct vb_setting *const *setting = tenant->settings; *setting; setting++)
		add_texts(settings, (*setting)->key, (*setting)->values);
	add_ranges(object, "user_ranges", tenant->user_ranges, tenant->n_user_ranges);
	add_ranges(object, "group_ranges", tenant->group_ranges, tenant->n_group_ranges);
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
	add_count(object, "program_refusals", tenant->program_refusals);
	add_count(object, "error_completions", tenant->error_completions);
	add_count(object, "listeners", tenant->listeners);
	add_count(object, "connections", tenant->connections);
	add_count(object, "rejected_requests", tenant->rejected_requests);
}

uint64_t count_refusals(const struct vb_tenant_info *tenant)
{
	uint64_t total = 0;

	for (const struct vb_refusal_count *const *each = tenant->refusals; *each; each++)
		total += (*each)->count;
	return total;
}

static const struct column columns[] = {
	{ "TENANT" },
	{ "RESOURCE" },
	{ "USED", SCOLS_FL_RIGHT },
	{ "LIMIT", SCOLS_FL_RIGHT },
	{ "USE%", SCOLS_FL_RIGHT },
};

static struct libscols_line *add_resource(struct libscols_table *table,
					  const struct vb_tenant *tenant, bool is_removed,
					  const char *resource)
{
	struct libscols_line *row = table_add_row(table, NULL);

	row_add(row, "%s%s", tenant->name, is_removed ? " (removed)" : "");
	row_add(row, "%s", resource);
	return row;
}

static void draw_tenant(struct libscols_table *table, const struct vb_tenant *tenant,
			bool is_removed)
{
	for (enum vb_quota quota = 0; vb_quota_str(quota); quota++) {
		struct libscols_line *row =
			add_resource(table, tenant, is_removed, vb_quota_str(quota));

		row_add(row, "%s", amount_text(tenant->used, quota).text);
		row_add(row, "%s", amount_text(tenant->limits, quota).text);
		row_add(row, "%s",
			share_text(vb_amount(tenant->used, quota), vb_amount(tenant->limits, quota))
				.text);
	}
	for (enum vb_rate rate = 0; vb_rate_str(rate); rate++) {
		const uint64_t limit = vb_rate_limit(tenant->rates, rate);
		struct libscols_line *row =
			add_resource(table, tenant, is_removed, vb_rate_str(rate));

		row_add(row, "-");
		row_add(row, "%s%s", rate_text(rate, limit).text,
			limit == QUANTITY_MAX ? "" : "/s");
		row_add(row, "-");
	}
}

void print_tenants(const struct vb_tenant_info *const *tenants)
{
	struct libscols_table *table = table_new(columns, ARRAY_SIZE(columns));

	for (; *tenants; tenants++) {
		const struct vb_tenant_info *info = *tenants;
		const struct vb_tenant tenant = {
			.name = info->name,
			.limits = info->limits,
			.used = info->used,
			.rates = info->rates,
		};

		draw_tenant(table, &tenant, info->removed);
	}
	table_print(table);
}

void print_tenant(const struct vb_tenant *tenant)
{
	struct libscols_table *table = table_new(columns, ARRAY_SIZE(columns));

	draw_tenant(table, tenant, false);
	table_print(table);
}
