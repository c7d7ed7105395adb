/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/binding.h"

#include "base/clock.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/cm_route.h"

static struct {
	uint64_t tag;
	bool is_open;
	int result;
	uint16_t port;
	uint64_t session;
	uint32_t listener;
} question;

void soft_binding_hear(const Vb__Fabric__Verdict *verdict)
{
	if (!question.is_open || verdict->tag != question.tag)
		return;
	question.port = (uint16_t)verdict->port;
	question.session = verdict->session;
	question.listener = (uint32_t)verdict->identifier;
	soft_binding_abandon(-(int)verdict->error);
}

void soft_binding_abandon(int error)
{
	if (!question.is_open)
		return;
	question.is_open = false;
	question.result = error;
	soft_wake();
}

/* Like a charge to the ledger, it waits for as long as the supervisor takes to restart. */
static int ask(Vb__Fabric__ToFabric *request)
{
	int r;

	request->has_tag = true;
	request->tag = ++question.tag;
	while ((r = soft_fabric_ask(request)) == -EAGAIN)
		soft_wait(clock_now() + NSEC_PER_MSEC);
	if (r < 0)
		return r;

	question.is_open = true;
	while (question.is_open)
		soft_wait(UINT64_MAX);
	return question.result;
}

/* The place points to `gid`. */
static Vb__Fabric__Place place_of(const struct soft_id *id, const union cm_address *address,
				  union ibv_gid *gid)
{
	const uint64_t service = soft_service_id(id, address);
	Vb__Fabric__Place place = VB__FABRIC__PLACE__INIT;

	*gid = cm_address_gid(address);
	place.space = (uint32_t)(service >> SOFT_SERVICE_PORT_BITS);
	place.port = (uint16_t)service;
	place.address = (ProtobufCBinaryData){ sizeof(gid->raw), gid->raw };
	place.device = id->route.guid;
	return place;
}

int soft_binding_set(struct soft_id *id, bool listens)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Binding binding = VB__FABRIC__BINDING__INIT;
	union ibv_gid gid;
	Vb__Fabric__Place place = place_of(id, &id->route.source, &gid);
	int r;

	binding.identifier = id->number;
	binding.place = &place;
	binding.reuses_address = id->reuses_address;
	binding.is_single_family = id->is_single_family;
	binding.listens = listens;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_BIND;
	request.bind = &binding;

	id->has_binding = true;
	r = ask(&request);
	if (r == 0)
		soft_address_set_port(&id->route.source, question.port);
	return r;
}

void soft_binding_release(struct soft_id *id)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;

	if (!id->has_binding)
		return;
	id->has_binding = false;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_UNBIND;
	request.unbind = id->number;
	/* It waits, so that another session can have the port as soon as this one has let go. */
	(void)ask(&request);
}

void soft_bindings_release_all(void)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;

	request.body_case = VB__FABRIC__TO_FABRIC__BODY_UNBIND;
	/* If it is lost, they go when the worker does. */
	if (question.tag > 0)
		(void)soft_fabric_ask(&request);
}

int soft_binding_locate(const struct soft_id *id, uint64_t *session, uint32_t *listener)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	union ibv_gid gid;
	Vb__Fabric__Place place = place_of(id, &id->route.destination, &gid);
	int r;

	if (!soft_service_is_valid(soft_service_id(id, &id->route.destination)))
		return -ECONNREFUSED;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_LOCATE;
	request.locate = &place;
	r = ask(&request);
	*session = question.session;
	*listener = question.listener;
	return r;
}
