/* SPDX-License-Identifier: MIT */
/* Giving an identifier its options, its addresses and its path. */
#include "lib/cm/id.h"
#include "lib/verbs/host.h"

int vbi_cm_set_option(struct vbi_cm_id *id, enum vbi_cm_option option, uint32_t value)
{
	Vb__SetCmOption set = VB__SET_CM_OPTION__INIT;
	CALL(.request = REQUEST(SET_CM_OPTION, set_cm_option, &set));

	set.id = id->object.handle;
	switch (option) {
	case VBI_CM_TYPE_OF_SERVICE:
		set.option_case = VB__SET_CM_OPTION__OPTION_TYPE_OF_SERVICE;
		set.type_of_service = value;
		break;
	case VBI_CM_REUSE_ADDRESS:
		set.option_case = VB__SET_CM_OPTION__OPTION_REUSE_ADDRESS;
		set.reuse_address = value != 0;
		break;
	case VBI_CM_FAMILY_ONLY:
		set.option_case = VB__SET_CM_OPTION__OPTION_FAMILY_ONLY;
		set.family_only = value != 0;
		break;
	case VBI_CM_ACK_TIMEOUT:
		set.option_case = VB__SET_CM_OPTION__OPTION_ACK_TIMEOUT;
		set.ack_timeout = value;
		break;
	}
	return cm_id_call(id, &call);
}

int vbi_cm_set_path(struct vbi_cm_id *id, const struct ibv_path_record *path)
{
	Vb__SetCmOption set = VB__SET_CM_OPTION__INIT;
	CALL(.request = REQUEST(SET_CM_OPTION, set_cm_option, &set));

	set.id = id->object.handle;
	set.option_case = VB__SET_CM_OPTION__OPTION_PATH;
	set.path = (ProtobufCBinaryData){ sizeof(*path), (uint8_t *)path };
	return cm_id_call(id, &call);
}

int vbi_cm_bind(struct vbi_cm_id *id, const union cm_address *address)
{
	Vb__BindCmId bind = VB__BIND_CM_ID__INIT;
	CALL(.request = REQUEST(BIND_CM_ID, bind_cm_id, &bind), .answer = VB__REPLY__BODY_CM_ROUTE);
	const int is_ours = host_is_only_ours(id->object.session, address);
	Vb__CmAddress wire;

	if (is_ours != 0)
		return is_ours < 0 ? is_ours : fail_only_ours(address, "bind to");
	bind.id = id->object.handle;
	bind.address = cm_address_to_wire(&wire, address);
	return bind.address ? cm_id_call(id, &call) : cm_fail_family(address);
}

int vbi_cm_listen(struct vbi_cm_id *id)
{
	Vb__ListenCmId listen = VB__LISTEN_CM_ID__INIT;
	CALL(.request = REQUEST(LISTEN_CM_ID, listen_cm_id, &listen),
	     .answer = VB__REPLY__BODY_CM_ROUTE);

	listen.id = id->object.handle;
	return cm_id_call(id, &call);
}

/* Every address of its family, with its port. */
static union cm_address wildcard_like(const union cm_address *address)
{
	union cm_address wildcard = {};

	/* Both families have the port in the same place. */
	wildcard.in.sin_family = address->in.sin_family;
	wildcard.in.sin_port = address->in.sin_port;
	return wildcard;
}

int vbi_cm_resolve_addr(struct vbi_cm_id *id, const union cm_address *source,
			const union cm_address *destination, uint32_t timeout_ms)
{
	Vb__ResolveCmAddress resolve = VB__RESOLVE_CM_ADDRESS__INIT;
	CALL(.request = REQUEST(RESOLVE_CM_ADDRESS, resolve_cm_address, &resolve));
	const int is_ours = source ? host_is_only_ours(id->object.session, source) : 0;
	union cm_address wildcard;
	Vb__CmAddress from, to;

	if (is_ours < 0)
		return is_ours;
	/* As for the job's TCP behind NAT, the host's routes choose the address that peers see. */
	if (is_ours) {
		wildcard = wildcard_like(source);
		source = &wildcard;
	}
	resolve.id = id->object.handle;
	resolve.source = source ? cm_address_to_wire(&from, source) : NULL;
	resolve.destination = cm_address_to_wire(&to, destination);
	resolve.has_timeout_ms = true;
	resolve.timeout_ms = timeout_ms;
	if (source && source->any.sa_family != AF_UNSPEC && !resolve.source)
		return cm_fail_family(source);
	return resolve.destination ? cm_id_call(id, &call) : cm_fail_family(destination);
}

int vbi_cm_resolve_route(struct vbi_cm_id *id, uint32_t timeout_ms)
{
	Vb__ResolveCmRoute resolve = VB__RESOLVE_CM_ROUTE__INIT;
	CALL(.request = REQUEST(RESOLVE_CM_ROUTE, resolve_cm_route, &resolve));

	resolve.id = id->object.handle;
	resolve.has_timeout_ms = true;
	resolve.timeout_ms = timeout_ms;
	return cm_id_call(id, &call);
}
