/* SPDX-License-Identifier: MIT */
/* Linked into a supervisor, this makes it one that knows no ports and no multicast. */
#include <errno.h>

#include "daemon/supervisor/config/policy.h"
#include "proto/fabric.h"
#include "proto/frame.h"

__typeof__(policy_set_source_ports) leave_out_ports __asm__("__wrap_policy_set_source_ports");
__typeof__(frame_peek_plain) peek_as_before __asm__("__wrap_frame_peek_plain");
__typeof__(frame_peek_plain) peek __asm__("__real_frame_peek_plain");

void leave_out_ports(Vb__Link__Policy *message, _unused_ const struct source_ports *sources)
{
	message->reach->has_ports = false;
}

int peek_as_before(int socket, const ProtobufCMessageDescriptor *type, struct frame *frame)
{
	const int r = peek(socket, type, frame);
	const Vb__Fabric__ToFabric *request = frame->message;

	if (r < 0 || type != &vb__fabric__to_fabric__descriptor ||
	    request->body_case == VB__FABRIC__TO_FABRIC__BODY_LEASE ||
	    request->body_case == VB__FABRIC__TO_FABRIC__BODY_CONNECT)
		return r;
	return -EBADMSG;
}
