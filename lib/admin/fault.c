/* SPDX-License-Identifier: MIT */
/* The requests of the admin socket that put faults into soft devices. */
#include <assert.h>

#include "base/cleanup.h"
#include "lib/admin/call.h"
#include "lib/core/error.h"
#include "lib/core/result.h"
#include "lib/core/sized.h"
#include "proto/fault.h"

static_assert((int)VB_FAULT_LINK_DOWN == VB__FAULT__KIND__LINK_DOWN &&
		      (int)VB_FAULT_PORT_DOWN == VB__FAULT__KIND__PORT_DOWN &&
		      (int)VB_FAULT_FAIL_REGISTRATIONS == VB__FAULT__KIND__FAIL_REGISTRATIONS &&
		      (int)VB_FAULT_FAIL_COMPLETIONS == VB__FAULT__KIND__FAIL_COMPLETIONS &&
		      (int)VB_FAULT_DELAY == VB__FAULT__KIND__DELAY &&
		      (int)VB_FAULT_VANISH == VB__FAULT__KIND__VANISH &&
		      (int)VB_FAULT_REJECT_CONNECTIONS == VB__FAULT__KIND__REJECT_CONNECTIONS &&
		      (int)VB_FAULT_TIMEOUT_CONNECTIONS == VB__FAULT__KIND__TIMEOUT_CONNECTIONS &&
		      (int)VB_FAULT_PEER_VANISH == VB__FAULT__KIND__PEER_VANISH,
	      "the kinds travel as they are");

const char *vb_fault_kind_str(enum vb_fault_kind kind)
{
	return fault_kind_name(kind);
}

static int fault_to_wire(Vb__Fault *wire, const struct vb_fault *given)
{
	struct vb_fault fault;
	const int r = sized_import(&fault, sizeof(fault), given,
				   SIZE_THROUGH(struct vb_fault, delay_usec), "VB_FAULT");

	if (r < 0)
		return r;
	vb__fault__init(wire);
	wire->has_id = wire->has_session = wire->has_count = true;
	wire->has_status = wire->has_delay_usec = true;
	wire->has_kind = fault.kind != 0;
	wire->id = fault.id;
	wire->kind = (Vb__Fault__Kind)fault.kind;
	wire->device = (char *)fault.device;
	wire->session = fault.session;
	wire->tenant = (char *)fault.tenant;
	wire->count = fault.count;
	wire->status = fault.status;
	wire->delay_usec = fault.delay_usec;
	return 0;
}

static struct vb_fault *result_of_fault(const Vb__Fault *wire)
{
	struct vb_fault *fault = result_new(sizeof(*fault));

	if (!fault)
		return NULL;
	*fault = VB_FAULT(.id = wire->id, .kind = (enum vb_fault_kind)wire->kind,
			  .device = result_string(fault, wire->device), .session = wire->session,
			  .tenant = result_string(fault, wire->tenant), .count = wire->count,
			  .status = wire->status, .delay_usec = wire->delay_usec);
	return result_finish(fault);
}

int vb_admin_set_fault(struct vb_admin *admin, const struct vb_fault *fault, uint64_t *id)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Fault request;
	int r = fault_to_wire(&request, fault);

	if (r == 0)
		r = admin_call(admin, ADMIN_REQUEST(SET_FAULT, set_fault, &request),
			       VB__ADMIN__REPLY__BODY_FAULT, &frame);
	if (r == 0 && id)
		*id = reply_in(&frame)->fault->id;
	return r;
}

int vb_admin_clear_faults(struct vb_admin *admin, const struct vb_fault *pattern)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Fault request;
	int r = fault_to_wire(&request, pattern);

	if (r == 0)
		r = admin_call(admin, ADMIN_REQUEST(CLEAR_FAULTS, clear_faults, &request),
			       VB__ADMIN__REPLY__BODY_CLEARED, &frame);
	return r < 0 ? r : (int)reply_in(&frame)->cleared->faults;
}

int vb_admin_list_faults(struct vb_admin *admin, struct vb_fault ***out)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Admin__ListFaults request = VB__ADMIN__LIST_FAULTS__INIT;
	const Vb__Admin__FaultList *wire;
	struct vb_fault **list;
	const int r = admin_call(admin, ADMIN_REQUEST(LIST_FAULTS, list_faults, &request),
				 VB__ADMIN__REPLY__BODY_FAULTS, &frame);

	if (r < 0)
		return r;
	wire = reply_in(&frame)->faults;
	list = calloc(wire->n_faults + 1, sizeof(struct vb_fault *));
	if (!list)
		return fail_no_memory();
	for (size_t i = 0; i < wire->n_faults; i++) {
		list[i] = result_of_fault(wire->faults[i]);
		if (!list[i]) {
			vb_admin_free_faults(list);
			return fail_no_memory();
		}
	}
	*out = list;
	return (int)wire->n_faults;
}

void vb_admin_free_faults(struct vb_fault **list)
{
	result_free_list((void **)list);
}
