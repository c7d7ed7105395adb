/* SPDX-License-Identifier: MIT */
/* One exchange on the admin socket. */
#pragma once

#include <verbsd/admin.h>

#include "proto/admin.pb-c.h"
#include "proto/frame.h"

/* A request with the given body: ADMIN_REQUEST(RELOAD, reload, &message). */
#define ADMIN_REQUEST(CASE, member, body)                                                       \
	(&(const Vb__Admin__Request){ PROTOBUF_C_MESSAGE_INIT(&vb__admin__request__descriptor), \
				      VB__ADMIN__REQUEST__BODY_##CASE,                          \
				      { .member = (body) } })

/* On success `frame` holds a Reply whose body is `expected`. Clear the frame in either case. */
int admin_call(struct vb_admin *admin, const Vb__Admin__Request *request,
	       Vb__Admin__Reply__BodyCase expected, struct frame *frame);

static inline const Vb__Admin__Reply *reply_in(const struct frame *frame)
{
	return frame->message;
}
