/* SPDX-License-Identifier: MIT */
/* Listening on an address. */
#pragma once

#include "lib/connect/outlet.h"

struct vb_listener {
	struct outlet outlet;
	/* With the port that it got. */
	union cm_address address;
};

/* Takes the address from its identifier. */
void listener_note_route(struct vb_listener *listener);
