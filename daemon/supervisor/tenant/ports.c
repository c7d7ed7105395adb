/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/tenant/ports.h"

#include <errno.h>

/* A removed tenant names none, and one that is being made has no list yet. */
bool tenant_names_ports(const struct tenant *tenant)
{
	return !tenant->is_removed && !tenant->config->inherits_ports &&
	       tenant->config->ports.count > 0;
}

static bool has_port(const struct item_list *list, uint32_t port)
{
	for (size_t i = 0; i < list->count; i++)
		if (port >= list->items[i].first && port <= list->items[i].last)
			return true;
	return false;
}

bool tenant_names_port(const struct tenant *tenant, uint32_t port)
{
	return tenant_names_ports(tenant) && has_port(&tenant->config->ports, port);
}

static void add_named(struct port_set *set, const struct tenant *tenant)
{
	if (tenant_names_ports(tenant))
		port_set_add(set, &tenant->config->ports);
}

static const struct item_list *allowed_ports(const struct tenant *tenant)
{
	const struct item_list *list = &tenant->config->ports;

	return list->count == 0 && list->word == 0 ? &ports_unprivileged : list;
}

void tenant_find_open_ports(const struct tenant *tenant, struct port_set *open)
{
	const struct tenant *head = tenant->parent ?: tenant, *other;
	/* What is named by other heads of families, by their provisions, and by its family's. */
	struct port_set heads = {}, foreign = {}, kin = {}, own = {};

	list_for_each(other, &tenant->tenants->all, in_tenants)
		if (other != tenant && other != head)
			add_named(!other->parent	  ? &heads
				  : other->parent == head ? &kin
							  : &foreign,
				  other);

	*open = (struct port_set){};
	port_set_add(open, allowed_ports(tenant));
	if (tenant->parent)
		add_named(&own, tenant);
	port_set_subtract(open, &kin, &own);
	add_named(&own, head);
	port_set_subtract(open, &foreign, &own);
	/* A provision cannot name its way to a port that is closed to its parent. */
	own = (struct port_set){};
	add_named(&own, head);
	port_set_subtract(open, &heads, &own);
}

int tenant_refuse_port(const struct tenant *tenant, uint32_t port, struct refusal *refusal)
{
	const struct item_list *allowed = allowed_ports(tenant);
	struct reason *reason = &refusal->reason;

	*refusal = (struct refusal){ .key = "ports" };
	if (has_port(allowed, port))
		refusal->error = -explain(
			reason, EADDRINUSE,
			"port %u is in the ports of another tenant or provision; use another, or ask the operator to list it in the ports of tenant %s",
			port,
			tenant->parent && !tenant_names_port(tenant->parent, port)
				? tenant->parent->name
				: tenant->name);
	else if (port < LINK_FIRST_UNPRIVILEGED_PORT)
		refusal->error = -explain(
			reason, EACCES,
			"port %u is privileged; use one from %d up, or ask the operator to list it in the ports of tenant %s",
			port, LINK_FIRST_UNPRIVILEGED_PORT, tenant->name);
	else
		refusal->error = -explain(
			reason, EPERM,
			"port %u is not among the ports of tenant %s, which has %s%s; ask the operator to list it",
			port, tenant->name, allowed->count ? allowed->items[0].text : "none",
			allowed->count > 1 ? " and more" : "");
	return -refusal->error;
}

/* If every ephemeral port is named, the manager picks, since a tenant must be able to connect. */
void tenants_find_source_ports(const struct tenants *tenants, struct source_ports *sources)
{
	struct port_set named = {};
	const struct tenant *tenant;
	bool names_any = false;

	list_for_each(tenant, &tenants->all, in_tenants) {
		names_any |= tenant_names_ports(tenant);
		add_named(&named, tenant);
	}
	sources->count = names_any ? port_set_find_gaps(&named, EPHEMERAL_PORTS, sources->ranges,
							ARRAY_SIZE(sources->ranges))
				   : 0;
}
