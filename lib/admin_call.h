/* SPDX-License-Identifier: MIT */
/* One exchange on the admin socket. */
#pragma once

#include <verbsd/admin.h>

#include "proto/admin.pb-c.h"
#include "proto/frame.h"

/* On success `frame` holds a Reply whose body is `expected`. Clear the frame in either case. */
int admin_call(struct vb_admin *admin, const Vb__Admin__Request *request,
	       Vb__Admin__Reply__BodyCase expected, struct frame *frame);
