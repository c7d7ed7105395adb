/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/aim.h"

#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/gid.h"
#include "daemon/worker/core/baton.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/command.h"

/* A Route, and room for what it points to. */
struct route {
	Vb__Link__Route message;
	union ibv_gid source, target;
	bool is_roce;
};

/* A port answers to every LID that differs from its own only in the `lmc` lowest bits. */
static union ibv_gid address_of_lid(uint16_t lid, uint8_t lmc)
{
	return (union ibv_gid){ .global.interface_id = htobe64(lid >> lmc) };
}

static int find_gids(const struct context *context, const struct ibv_ah_attr *path,
		     struct route *route)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const int count = gid_table_read(&context->device, path->port_num, &gids);
	bool has_source = false;

	if (count < 0)
		return context_refuse(context, count, "list its GIDs");
	route->target = path->grh.dgid;
	for (int i = 0; i < count; i++) {
		if (memcmp(gids[i].gid.raw, route->target.raw, sizeof(route->target.raw)) == 0)
			route->message.is_loopback = true;
		if (gids[i].gid_index == path->grh.sgid_index) {
			route->source = gids[i].gid;
			route->is_roce = gids[i].gid_type != IBV_GID_TYPE_IB;
			has_source = true;
		}
	}
	if (!has_source)
		return refuse(EINVAL, "%s has lost the QP's GID; connect it again from another",
			      context_name(context));
	return 0;
}

/* Within an InfiniBand subnet a packet goes where its LID says, with a GRH or without. */
static int find_route(const struct context *context, const struct ibv_ah_attr *path,
		      struct route *route)
{
	struct ibv_port_attr port;
	int r;

	*route = (struct route){ VB__LINK__ROUTE__INIT };
	route->message.source = (ProtobufCBinaryData){ sizeof(route->source), route->source.raw };
	route->message.target = (ProtobufCBinaryData){ sizeof(route->target), route->target.raw };
	r = path->is_global ? find_gids(context, path, route) : 0;
	if (r < 0 || route->is_roce)
		return r;

	r = COMMAND(context, ibv_query_port(context->device.verbs, path->port_num, &port));
	if (r != 0)
		return context_refuse(context, r, "query a port");
	if (port.link_layer != IBV_LINK_LAYER_ETHERNET &&
	    route->source.global.subnet_prefix == route->target.global.subnet_prefix) {
		route->source = address_of_lid(port.lid, port.lmc);
		route->target = address_of_lid(path->dlid, port.lmc);
		route->message.is_loopback = port.lid >> port.lmc == path->dlid >> port.lmc;
	}
	return 0;
}

static void on_stop(void *session, const Vb__Link__QpName *name)
{
	aim_stop(session, name);
	pollers_resume(session);
}

static int ask(const struct qp *qp, Vb__Link__Aim message)
{
	Vb__Link__QpName name = qp_name_on_link(qp);

	message.qp = &name;
	message.device = (char *)context_name(qp->object.context);
	return link_aim(&message, on_stop, qp->object.session);
}

int aim_note_created(const struct qp *qp)
{
	return qp_type_of(qp->type)->is_connected ? ask(qp, (Vb__Link__Aim)VB__LINK__AIM__INIT) : 0;
}

int aim_announce(struct qp *qp, const struct aim *aim)
{
	struct route routes[LINK_MAX_ROUTES];
	Vb__Link__Route *pointers[LINK_MAX_ROUTES];
	Vb__Link__Aim message = VB__LINK__AIM__INIT;
	int r;

	for (size_t i = 0; i < aim->n_paths; i++) {
		r = find_route(qp->object.context, &aim->paths[i], &routes[i]);
		if (r < 0)
			return r;
		pointers[i] = &routes[i].message;
	}
	message.routes = pointers;
	message.n_routes = aim->n_paths;
	message.has_dest_qp_num = aim->n_paths > 0;
	message.dest_qp_num = aim->dest_qp_num;

	/* Already now, since a Stop may come before the verdict. */
	qp->is_aimed = aim->n_paths > 0;
	pollers_resume(qp->object.session);
	return ask(qp, message);
}

void aim_note_disconnected(const struct qp *qp)
{
	if (qp->aim.n_paths > 0)
		link_send_disconnected(qp_name_on_link(qp));
}

void aim_note_destroyed(const struct qp *qp)
{
	if (qp_type_of(qp->type)->is_connected)
		link_send_stopped(qp_name_on_link(qp), true);
}

static void stop_if_aimed(struct qp *qp)
{
	poller_pause(qp->poller);
	if (!qp->is_aimed)
		return;
	qp->is_aimed = false;
	/* It is stopped as soon as the device has done what another thread is asking. */
	if (qp->is_leaving) {
		pollers_resume(qp->object.session);
		baton_await_device();
		return;
	}
	qp_break(qp);
	link_report_loss(
		NULL,
		"QP %u was moved to ERR, since it was aimed at a QP that another user or tenant has now connected elsewhere; check its dest_qp_num",
		qp->number);
}

void aim_stop(struct session *session, const Vb__Link__QpName *name)
{
	struct qp *qp = object_as(handle_find(&session->handles, name->handle), VB__KIND__KIND_QP);

	if (qp)
		stop_if_aimed(qp);
	link_send_stopped(*name, false);
}
