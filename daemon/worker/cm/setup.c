/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/setup.h"

#include <endian.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/cm/id.h"
#include "daemon/worker/cm/intake.h"
#include "daemon/worker/cm/screen.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/policy/firewall.h"
#include "proto/transport.h"

/* As with the kernel's node, this is where a program learns that there is no connection manager. */
int on_create_cm_channel(struct session *session, struct call *call)
{
	const uint32_t kept = call->request->create_cm_channel->kept;
	struct cm_channel *channel;
	int r;

	if (kept)
		return cm_channel_renew(session, kept, call->frame->fds);
	r = policy_check_up_to_date(&session->policy);
	if (r >= 0)
		r = cm_intake_start(session);
	if (r >= 0)
		r = cm_channel_new(session, call->frame->fds, &channel);
	if (r >= 0)
		call_answer_created(call, &channel->object);
	return r;
}

static int choose_qp_type(const Vb__CreateCmId *request, enum ibv_qp_type *type)
{
	switch (request->port_space) {
	case CM_SPACE_TCP:
		*type = IBV_QPT_RC;
		return 0;
	case CM_SPACE_UDP:
	case CM_SPACE_IPOIB:
		*type = IBV_QPT_UD;
		return 0;
	case CM_SPACE_IB:
		*type = request->qp_type;
		if (qp_type_exists(request->qp_type))
			return 0;
		return refuse(EOPNOTSUPP, "verbsd has no QPs of type %u; use RC, UC or UD",
			      request->qp_type);
	default:
		return refuse(
			EINVAL,
			"there is no port space %#x; use RDMA_PS_TCP, RDMA_PS_UDP, RDMA_PS_IB or RDMA_PS_IPOIB",
			request->port_space);
	}
}

static int set_option(struct cm_id *id, enum cm_option option, uint32_t value)
{
	int r;

	if (value > UINT8_MAX)
		return refuse(EINVAL, "the option's value is %u; it goes up to %d", value,
			      UINT8_MAX);
	r = option == CM_OPTION_TYPE_OF_SERVICE
		    ? firewall_check_type_of_service(&id->object.session->policy, (uint8_t)value)
		    : 0;
	if (r < 0)
		return r;
	r = id->cm->ops->set_option(id->cm, id->number, option, (uint8_t)value);
	if (r < 0)
		return cm_id_refuse(id, r, "take the option");
	id->options[option] = (uint8_t)value;
	id->options_set |= (uint8_t)(1U << option);
	return 0;
}

int on_create_cm_id(struct session *session, struct call *call)
{
	const Vb__CreateCmId *request = call->request->create_cm_id;
	const Vb__Link__Reach *reach = session->policy.reach;
	_cleanup_(object_freep) struct cm_id *id = NULL;
	struct cm_channel *channel;
	enum ibv_qp_type type = 0;
	struct cm *cm;
	int r;

	r = object_find(session, request->channel, VB__KIND__KIND_CM_CHANNEL, &channel);
	if (r >= 0)
		r = choose_qp_type(request, &type);
	if (r >= 0)
		r = cm_id_new(channel, request->port_space, type, &id);
	if (r < 0)
		return r;

	cm = session->cm.manager;
	r = cm->ops->create_id(cm, id->space, type, id->object.handle, &id->number);
	if (r < 0)
		return cm_id_refuse(id, r, "be made");
	id->cm = cm;
	/* As in vb_connect_qp(), a program that does not choose gets the tenant's first. */
	if (reach->n_traffic_classes > 0)
		r = set_option(id, CM_OPTION_TYPE_OF_SERVICE, reach->traffic_classes[0]);
	if (r < 0)
		return r;
	call_answer_created(call, &TAKE_PTR(id)->object);
	return 0;
}

static int set_path(struct cm_id *id, const ProtobufCBinaryData *bytes)
{
	struct cm_route route = id->route;
	int r;

	if (bytes->len != sizeof(route.paths[0]))
		return refuse(EINVAL, "a path has %zu bytes, not %zu", sizeof(route.paths[0]),
			      bytes->len);
	if (id->state != CM_RESOLVING || !route.device[0])
		return cm_id_refuse(id, EINVAL, "take a path");
	memcpy(&route.paths[0], bytes->data, bytes->len);
	route.n_paths = 1;
	r = screen_route(id->object.session, &route, OUTBOUND);
	if (r >= 0)
		r = cm_quota_check_events();
	if (r < 0)
		return r;
	r = id->cm->ops->set_path(id->cm, id->number, &route.paths[0]);
	return r < 0 ? cm_id_refuse(id, r, "take a path") : 0;
}

int on_set_cm_option(struct session *session, struct call *call)
{
	const Vb__SetCmOption *request = call->request->set_cm_option;
	struct cm_id *id;
	const int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	switch (request->option_case) {
	case VB__SET_CM_OPTION__OPTION_TYPE_OF_SERVICE:
		return set_option(id, CM_OPTION_TYPE_OF_SERVICE, request->type_of_service);
	case VB__SET_CM_OPTION__OPTION_REUSE_ADDRESS:
		return set_option(id, CM_OPTION_REUSE_ADDRESS, request->reuse_address != 0);
	case VB__SET_CM_OPTION__OPTION_FAMILY_ONLY:
		return set_option(id, CM_OPTION_FAMILY_ONLY, request->family_only != 0);
	case VB__SET_CM_OPTION__OPTION_ACK_TIMEOUT:
		return set_option(id, CM_OPTION_ACK_TIMEOUT, request->ack_timeout);
	case VB__SET_CM_OPTION__OPTION_PATH:
		return set_path(id, &request->path);
	default:
		return refuse(ENOSYS, "verbsd " PACKAGE_VERSION
				      " does not know this option; upgrade the daemon");
	}
}

static int take_address(union cm_address *address, const Vb__CmAddress *wire)
{
	if (cm_address_from_wire(address, wire))
		return 0;
	if (wire->family != AF_INET && wire->family != AF_INET6 && wire->family != AF_IB)
		return refuse(EAFNOSUPPORT,
			      "an address has the family %u; use AF_INET, AF_INET6 or AF_IB",
			      wire->family);
	return refuse(EINVAL, "a part of an address does not fit the struct of its family");
}

static void set_port(union cm_address *address, uint16_t port)
{
	const __be64 bits = htobe64(UINT16_MAX);

	if (address->any.sa_family == AF_INET) {
		address->in.sin_port = htobe16(port);
	} else if (address->any.sa_family == AF_INET6) {
		address->in6.sin6_port = htobe16(port);
	} else if (port != 0) {
		address->ib.service_id = (address->ib.service_id & ~bits) | htobe64(port);
		address->ib.service_id_mask |= bits;
	}
}

struct binding_try {
	struct cm_id *id;
	union cm_address address;
	/* The client has named no source. With no port to ask for, resolving binds it better. */
	bool is_implied;
};

static int try_port(void *data, uint16_t port)
{
	struct binding_try *try = data;
	struct cm_id *id = try->id;
	int r;

	if (try->is_implied && port == 0)
		return 0;
	set_port(&try->address, port);
	r = id->cm->ops->bind(id->cm, id->number, &try->address);
	if (r < 0)
		return cm_id_refuse(id, r, "be bound");

	r = cm_id_update_route(id);
	if (r < 0) {
		cm_id_start_over(id);
		return r;
	}
	id->bound = id->route.source;
	cm_id_set_state(id, CM_BOUND);
	return 0;
}

static int bind_to(struct binding_try *try, bool is_source)
{
	struct port_wish wish = { .port = cm_address_port(&try->address),
				  .is_source = is_source,
				  .bind = try_port,
				  .data = try };
	struct cm_id *id = try->id;
	int r, restored;

	if (id->state != CM_IDLE)
		return cm_id_refuse(id, EINVAL, "be bound");
	if (try->address.any.sa_family != AF_IB)
		wish.address = cm_address_gid(&try->address);
	if (wish.port != 0 || !id->options[CM_OPTION_REUSE_ADDRESS])
		return ports_bind(&id->object.session->policy, &id->claim, &wish);

	/* As in the kernel, a picked port is never another's, who could then not listen. */
	r = set_option(id, CM_OPTION_REUSE_ADDRESS, false);
	if (r < 0)
		return r;
	r = ports_bind(&id->object.session->policy, &id->claim, &wish);
	restored = id->cm ? set_option(id, CM_OPTION_REUSE_ADDRESS, true) : 0;
	return r < 0 ? r : restored;
}

/* For a request that has bound the identifier on its way, and is then refused. */
static void unbind(struct cm_id *id)
{
	ports_release(&id->object.session->policy, &id->claim);
	id->bound = (union cm_address){};
	if (id->cm)
		cm_id_start_over(id);
}

static int answer_route(const struct cm_id *id, struct call *call)
{
	const int r =
		screen_show_route(id->object.session, call, &id->route, &call->reply.cm_route);

	if (r >= 0)
		call->reply.body_case = VB__REPLY__BODY_CM_ROUTE;
	return r;
}

int on_bind_cm_id(struct session *session, struct call *call)
{
	const Vb__BindCmId *request = call->request->bind_cm_id;
	struct binding_try try = {};
	int r;

	r = cm_id_get(session, request->id, &try.id);
	if (r >= 0)
		r = take_address(&try.address, request->address);
	if (r >= 0)
		r = bind_to(&try, false);
	return r < 0 ? r : answer_route(try.id, call);
}

static int listen_on_port(struct cm_id *id)
{
	int r;

	if (id->state != CM_BOUND)
		return cm_id_refuse(id, EINVAL, "listen");
	/* A resolution that failed may have bound it. */
	r = cm_id_update_route(id);
	if (r >= 0)
		r = ports_check_listen(&id->object.session->policy, &id->claim,
				       cm_address_port(&id->route.source));
	if (r < 0)
		return r;
	r = id->cm->ops->listen(id->cm, id->number, CM_MAX_BACKLOG);
	if (r < 0)
		return cm_id_refuse(id, r, "listen");
	cm_id_set_state(id, CM_LISTENING);
	return 0;
}

int on_listen_cm_id(struct session *session, struct call *call)
{
	const Vb__ListenCmId *request = call->request->listen_cm_id;
	struct binding_try try = { .address.any.sa_family = AF_INET };
	bool was_idle;
	int r = cm_id_get(session, request->id, &try.id);

	if (r < 0)
		return r;
	was_idle = try.id->state == CM_IDLE;
	r = was_idle ? bind_to(&try, false) : 0;
	if (r >= 0)
		r = listen_on_port(try.id);
	if (r < 0 && was_idle)
		unbind(try.id);
	return r < 0 ? r : answer_route(try.id, call);
}

/* What the kernel would bind to. */
static union cm_address wildcard_for(const union cm_address *destination)
{
	union cm_address source = { .ib.family = destination->any.sa_family };

	if (source.any.sa_family == AF_INET6)
		source.in6.sin6_scope_id = destination->in6.sin6_scope_id;
	else if (source.any.sa_family == AF_IB)
		source.ib.pkey = destination->ib.pkey;
	return source;
}

static int bind_source(struct binding_try *try, const union cm_address *destination)
{
	int r;

	if (try->address.any.sa_family == AF_UNSPEC) {
		try->address = wildcard_for(destination);
		try->is_implied = true;
	}
	if (cm_address_is_wildcard(&try->address)) {
		r = screen_choose_source(try->id->object.session, destination, &try->address);
		if (r < 0)
			return r;
		try->is_implied &= cm_address_is_wildcard(&try->address);
	}
	return bind_to(try, true);
}

static int resolve(struct cm_id *id, const union cm_address *destination, uint32_t timeout_ms)
{
	int r = screen_destination(&id->object.session->policy, destination);

	if (r < 0) {
		cm_intake_post_refusal(id, VB__CM_EVENT_TYPE__CM_ADDR_ERROR, r);
		return 0;
	}
	r = id->cm->ops->resolve_address(id->cm, id->number, &(union cm_address){}, destination,
					 timeout_ms);
	if (r < 0)
		return cm_id_refuse(id, r, "resolve the address");
	cm_id_set_state(id, CM_RESOLVING);
	return 0;
}

/* The kernel takes an int. */
static uint32_t timeout_of(uint32_t timeout_ms)
{
	return MIN(timeout_ms, (uint32_t)INT32_MAX);
}

int on_resolve_cm_address(struct session *session, struct call *call)
{
	const Vb__ResolveCmAddress *request = call->request->resolve_cm_address;
	union cm_address destination;
	struct binding_try try = {};
	bool was_idle;
	int r;

	r = cm_id_get(session, request->id, &try.id);
	if (r >= 0)
		r = take_address(&try.address, request->source);
	if (r >= 0)
		r = take_address(&destination, request->destination);
	if (r >= 0)
		r = cm_quota_check_events();
	if (r < 0)
		return r;
	was_idle = try.id->state == CM_IDLE;
	if (!was_idle && try.id->state != CM_BOUND)
		return cm_id_refuse(try.id, EINVAL, "resolve an address");

	r = was_idle ? bind_source(&try, &destination) : 0;
	if (r >= 0)
		r = resolve(try.id, &destination, timeout_of(request->timeout_ms));
	if (r < 0 && was_idle)
		unbind(try.id);
	return r;
}

int on_resolve_cm_route(struct session *session, struct call *call)
{
	const Vb__ResolveCmRoute *request = call->request->resolve_cm_route;
	struct cm_id *id;
	int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	/* The manager may be further than this, with an event that has not been screened. */
	if (id->state != CM_RESOLVING || !id->route.device[0] ||
	    id->route.destination.any.sa_family == AF_UNSPEC)
		return cm_id_refuse(id, EINVAL, "resolve a route");
	r = cm_quota_check_events();
	if (r < 0)
		return r;
	r = id->cm->ops->resolve_route(id->cm, id->number, timeout_of(request->timeout_ms));
	return r < 0 ? cm_id_refuse(id, r, "resolve a route") : 0;
}

int on_query_cm_route(struct session *session, struct call *call)
{
	struct cm_id *id;
	int r = cm_id_get(session, call->request->query_cm_route->id, &id);

	if (r >= 0)
		r = cm_id_update_route(id);
	return r < 0 ? r : answer_route(id, call);
}
