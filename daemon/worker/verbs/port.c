/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/port.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/gid.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/policy/firewall.h"
#include "proto/convert.h"

static int query_all(const struct context *context, uint32_t port, union port_attr *all)
{
	struct ibv_port_attr *attr = &all->verbs;
	int r;

	if (port == 0 || port > context->ports.count)
		return refuse(EINVAL, "there is no port %u; %s has ports 1 to %u", port,
			      context_name(context), context->ports.count);

	r = COMMAND(context, device_query_port(&context->device, port_own(context, port), all));
	if (r != 0)
		return context_refuse(context, r, "query a port");
	attr->gid_tbl_len = MIN(attr->gid_tbl_len, MAX_GIDS_PER_PORT);
	if (context->ports.is_withdrawn[port - 1])
		attr->state = IBV_PORT_DOWN;
	return 0;
}

int port_query(const struct context *context, uint32_t port, struct ibv_port_attr *attr)
{
	union port_attr all = {};
	const int r = query_all(context, port, &all);

	*attr = all.verbs;
	return r;
}

int port_check_granted(const struct context *context, uint8_t port)
{
	if (!context->ports.is_withdrawn[port - 1])
		return 0;
	return refuse_by_key(
		"devices", EINVAL,
		"tenant %s no longer has port %u of %s; use another, or ask the operator",
		policy_of(context)->tenant, port, context_name(context));
}

uint8_t port_first_active(const struct device *device, const struct port_map *ports)
{
	for (size_t i = 0; i < ports->count; i++)
		if (!ports->is_withdrawn[i] && device_port_is_active(device, ports->own[i]))
			return (uint8_t)(i + 1);
	return 0;
}

/* What "auto" picks may have changed since a path was set, which is no reload's doing. */
static bool may_withdraw_gids(const struct policy *policy)
{
	const Vb__Link__View__Gids granted = policy->granted->view->gids;

	return granted != VB__LINK__VIEW__GIDS__GIDS_ALL &&
	       (granted != VB__LINK__VIEW__GIDS__GIDS_AUTO || granted != policy->view->gids);
}

static int find_withdrawn(const struct policy *policy, const struct ibv_gid_entry *table, int count,
			  struct withdrawn_gids *withdrawn)
{
	_cleanup_(freep) struct ibv_gid_entry *left = NULL;

	*withdrawn = (struct withdrawn_gids){};
	if (count == 0 || !may_withdraw_gids(policy))
		return 0;
	left = calloc((size_t)count, sizeof(*left));
	if (!left)
		return refuse_no_memory();
	for (int i = 0; i < count; i++) {
		left[i] = table[i];
		withdrawn->of[table[i].gid_index] = true;
	}
	count = view_select_gids(policy->granted->view, left, count);
	for (int i = 0; i < count; i++)
		withdrawn->of[left[i].gid_index] = false;
	return 0;
}

int port_read_gids(const struct context *context, uint8_t port, struct ibv_gid_entry **gids,
		   struct withdrawn_gids *withdrawn)
{
	const int count = gid_table_read(&context->device, port_own(context, port), gids);
	int r;

	if (count < 0)
		return context_refuse(context, count, "list its GIDs");
	r = withdrawn ? find_withdrawn(policy_of(context), *gids, count, withdrawn) : 0;
	return r < 0 ? r : view_select_gids(policy_of(context)->view, *gids, count);
}

int port_read_withdrawn_gids(const struct context *context, uint8_t own_port,
			     struct withdrawn_gids *withdrawn)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const uint8_t port = port_map_shown(&context->ports, own_port);

	*withdrawn = (struct withdrawn_gids){};
	return may_withdraw_gids(policy_of(context))
		       ? port_read_gids(context, port, &gids, withdrawn)
		       : 0;
}

int port_check_gid(const struct context *context, const struct withdrawn_gids *withdrawn,
		   const struct ibv_ah_attr *path)
{
	if (!path->is_global || !withdrawn->of[path->grh.sgid_index])
		return 0;
	return refuse_by_key(
		"gid", EINVAL,
		"tenant %s no longer has the path's source GID on %s; query the port for those that are left, or ask the operator",
		policy_of(context)->tenant, context_name(context));
}

int port_refuse_no_gid(const struct context *context, uint8_t port)
{
	const struct session *session = context->object.session;

	if (session->policy.view->gids == VB__LINK__VIEW__GIDS__GIDS_LISTED)
		return refuse_by_key(
			"gid", EINVAL,
			"port %u of %s has no GID that tenant %s may use; ask the operator to check the tenant's gid",
			port, context_name(context), session->policy.tenant);
	return refuse(EINVAL, "port %u of %s has no GID; bring its link up and give it an address",
		      port, context_name(context));
}

static void answer_gids(struct call *call, Vb__Port *answer, const Vb__Link__View *view,
			const struct ibv_gid_entry *selection, int count,
			const struct withdrawn_gids *withdrawn)
{
	struct ibv_gid_entry *shown = call_alloc(call, (size_t)count * sizeof(*shown));
	const struct ibv_gid_entry *best;
	size_t n = 0;

	answer->gids = call_alloc(call, (size_t)count * sizeof(Vb__GidEntry *));
	for (int i = 0; i < count; i++) {
		if (withdrawn->of[selection[i].gid_index])
			continue;
		shown[n] = selection[i];
		shown[n].gid_index = view_gid_index(view, selection, i);
		shown[n].port_num = answer->port;
		answer->gids[n] = call_alloc(call, sizeof(Vb__GidEntry));
		gid_entry_to_wire(answer->gids[n], &shown[n]);
		n++;
	}
	answer->n_gids = n;

	best = gid_table_best(shown, (int)n);
	answer->has_best_gid_index = best != NULL;
	answer->best_gid_index = best ? best->gid_index : 0;
}

static void answer_defaults(Vb__Port *answer, const struct context *context, uint16_t n_pkeys)
{
	const Vb__Link__Reach *reach = policy_of(context)->reach;

	answer->has_pkey_index = answer->has_service_level = answer->has_traffic_class = true;
	answer->pkey_index = firewall_first_pkey(policy_of(context), &context->device,
						 port_own(context, answer->port), n_pkeys);
	answer->service_level = reach->n_service_levels ? reach->service_levels[0] : 0;
	answer->traffic_class = reach->n_traffic_classes ? reach->traffic_classes[0] : 0;
}

int port_describe(struct call *call, const struct context *context, uint32_t port, Vb__Port *answer)
{
	const Vb__Link__View *view = policy_of(context)->view;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct withdrawn_gids withdrawn;
	union port_attr attr;
	int r, count;

	r = query_all(context, port, &attr);
	if (r < 0)
		return r;
	count = port_read_gids(context, (uint8_t)port, &gids, &withdrawn);
	if (count < 0)
		return count;
	if (view->gids != VB__LINK__VIEW__GIDS__GIDS_ALL)
		attr.verbs.gid_tbl_len = MAX(count, 1);

	answer->port = port;
	answer->attr = call_alloc(call, sizeof(*answer->attr));
	port_attr_to_wire(answer->attr, &attr);
	answer_gids(call, answer, view, gids, count, &withdrawn);
	return 0;
}

int on_query_port(struct session *session, struct call *call)
{
	const Vb__QueryPort *request = call->request->query_port;
	Vb__Port *answer = CALL_NEW(call, Port, port);
	struct context *context;
	uint32_t port;
	int r;

	r = object_get(session, request->context, VB__KIND__KIND_CONTEXT, &context);
	if (r < 0)
		return r;
	port = request->port ? request->port : port_first_active(&context->device, &context->ports);
	r = port_describe(call, context, MAX(port, 1), answer);
	if (r < 0)
		return r;
	answer_defaults(answer, context, (uint16_t)answer->attr->pkey_tbl_len);
	call->reply.body_case = VB__REPLY__BODY_PORT;
	call->reply.port = answer;
	return 0;
}

int on_query_pkey(struct session *session, struct call *call)
{
	const Vb__QueryPkey *request = call->request->query_pkey;
	struct ibv_port_attr port;
	struct context *context;
	__be16 pkey;
	int r;

	r = object_get(session, request->context, VB__KIND__KIND_CONTEXT, &context);
	if (r >= 0)
		r = port_query(context, request->port, &port);
	if (r < 0)
		return r;
	if (request->index >= port.pkey_tbl_len)
		return refuse(EINVAL, "there is no P_Key index %u; port %u of %s has 0 to %d",
			      request->index, request->port, context_name(context),
			      port.pkey_tbl_len - 1);

	if (context->device.ops->query_pkey(context->device.verbs, port_own(context, request->port),
					    (int)request->index, &pkey) != 0)
		return context_refuse(context, verb_errno(), "read a P_Key");
	call_answer_value(call, be16toh(pkey));
	return 0;
}
