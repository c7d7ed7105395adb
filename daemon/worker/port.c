/* SPDX-License-Identifier: MIT */
#include "daemon/worker/port.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/gid.h"
#include "daemon/worker/call.h"
#include "proto/convert.h"

#define MAX_SERVICE_LEVEL 15
#define MAX_FLOW_LABEL 0xfffff

int port_query(const struct context *context, uint32_t port, struct ibv_port_attr *attr)
{
	int r;

	if (port == 0 || port > context->device.attr.phys_port_cnt)
		return refuse(EINVAL, "there is no port %u; %s has ports 1 to %u", port,
			      context_name(context), context->device.attr.phys_port_cnt);

	r = ibv_query_port(context->device.verbs, (uint8_t)port, attr);
	if (r != 0)
		return context_refuse(context, r, "query a port");
	attr->gid_tbl_len = MIN(attr->gid_tbl_len, MAX_GIDS_PER_PORT);
	return 0;
}

static int read_gids(const struct context *context, uint8_t port, struct ibv_gid_entry **gids)
{
	const int count = gid_table_read(&context->device, port, gids);

	return count < 0 ? context_refuse(context, count, "list its GIDs") : count;
}

static int check_route(const struct context *context, const struct ibv_ah_attr *path,
		       const char *field)
{
	static const union ibv_gid no_gid;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const int count = read_gids(context, path->port_num, &gids);
	const struct ibv_gid_entry *best = gid_table_best(gids, count);

	if (count < 0)
		return count;
	if (!best)
		return refuse(EINVAL,
			      "port %u of %s has no GID; bring its link up and give it an address",
			      path->port_num, context_name(context));
	if (!path->is_global)
		return refuse(
			EINVAL,
			"%s.is_global is 0, and %s is RoCE; set it to 1, with grh.sgid_index %u and the peer's GID in grh.dgid",
			field, context_name(context), best->gid_index);
	if (memcmp(path->grh.dgid.raw, no_gid.raw, sizeof(no_gid.raw)) == 0)
		return refuse(EINVAL, "%s.grh.dgid is all zeroes; set it to the peer's GID", field);
	if (path->grh.flow_label > MAX_FLOW_LABEL)
		return refuse(EINVAL, "%s.grh.flow_label has more than 20 bits; 0 works", field);

	for (int i = 0; i < count; i++)
		if (gids[i].gid_index == path->grh.sgid_index)
			return 0;
	return refuse(EINVAL, "%s.grh.sgid_index is %u, where port %u of %s has no GID; %u works",
		      field, path->grh.sgid_index, path->port_num, context_name(context),
		      best->gid_index);
}

int port_check_path(const struct context *context, const struct ibv_ah_attr *path,
		    const char *field)
{
	struct ibv_port_attr port;
	int r;

	if (path->port_num == 0)
		return refuse(EINVAL, "%s.port_num is 0; the first port is 1", field);
	r = port_query(context, path->port_num, &port);
	if (r < 0)
		return r;
	if (path->sl > MAX_SERVICE_LEVEL)
		return refuse(EINVAL, "%s.sl is %u; it goes up to %d", field, path->sl,
			      MAX_SERVICE_LEVEL);

	if (path->is_global || port.link_layer == IBV_LINK_LAYER_ETHERNET)
		return check_route(context, path, field);
	return 0;
}

int port_refuse_path(const struct context *context, int error, const struct ibv_ah_attr *path,
		     const char *what)
{
	char gid[INET6_ADDRSTRLEN] = "";

	error = abs(error);
	if (error != ENETUNREACH && error != EHOSTUNREACH && error != ETIMEDOUT && error != ENODATA)
		return context_refuse(context, error, what);

	inet_ntop(AF_INET6, path->grh.dgid.raw, gid, sizeof(gid));
	return refuse(
		error,
		"%s cannot reach %s from GID index %u: %s; check the peer's address, and the route to it",
		context_name(context), gid, path->grh.sgid_index, strerror(error));
}

static void answer_gids(struct call *call, Vb__Port *answer, const struct ibv_gid_entry *found,
			int count)
{
	const size_t size = (size_t)count * sizeof(*found);
	const struct ibv_gid_entry *gids = memcpy(call_alloc(call, size), found, size);
	const struct ibv_gid_entry *best = gid_table_best(gids, count);

	answer->has_best_gid_index = best != NULL;
	answer->best_gid_index = best ? best->gid_index : 0;
	answer->n_gids = (size_t)count;
	answer->gids = call_alloc(call, answer->n_gids * sizeof(Vb__GidEntry *));
	for (int i = 0; i < count; i++) {
		answer->gids[i] = call_alloc(call, sizeof(Vb__GidEntry));
		gid_entry_to_wire(answer->gids[i], &gids[i]);
	}
}

int on_query_port(struct session *session, struct call *call)
{
	const Vb__QueryPort *request = call->request->query_port;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct ibv_port_attr attr;
	struct context *context;
	Vb__Port *answer;
	uint32_t port;
	int r;

	r = object_get(session, request->context, VB__KIND__KIND_CONTEXT, &context);
	if (r < 0)
		return r;
	port = request->port ? request->port : device_active_port(&context->device);
	port = MAX(port, 1);
	r = port_query(context, port, &attr);
	if (r < 0)
		return r;
	r = read_gids(context, (uint8_t)port, &gids);
	if (r < 0)
		return r;

	answer = ANSWER(call, PORT, port, port);
	answer->port = port;
	answer->attr = call_alloc(call, sizeof(*answer->attr));
	port_attr_to_wire(answer->attr, &attr);
	answer_gids(call, answer, gids, r);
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

	if (context->device.ops->query_pkey(context->device.verbs, (uint8_t)request->port,
					    (int)request->index, &pkey) != 0)
		return context_refuse(context, verb_errno(), "read a P_Key");
	call_answer_value(call, be16toh(pkey));
	return 0;
}
