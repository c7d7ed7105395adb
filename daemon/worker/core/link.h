/* SPDX-License-Identifier: MIT */
/* The worker's end of its link to the supervisor. The worker exits if the link fails. */
#pragma once

#include "base/macro.h"
#include "proto/frame.h"
#include "proto/link.h"
#include "proto/resource.h"

/* Reads the Start, which stays in `frame` with its descriptors, and answers it. */
const Vb__Link__Start *link_start(struct frame *frame);

/* Takes a descriptor out of the frame of the Start. -1 if none came for this role. */
int link_take_descriptor(struct frame *frame, Vb__Link__Descriptor role);

/* Takes the descriptor of a page that the supervisor shares, and maps it for good. */
void *link_map_page(struct frame *frame, Vb__Link__Descriptor role);

/* What the last verdict says of the worker's surplus. */
enum surplus_terms {
	SURPLUS_FORBIDDEN,
	SURPLUS_ALLOWED,
	/* The supervisor has filled it. */
	SURPLUS_ADVANCED,
};

/* Asks to be charged these totals, and waits for the verdict. `tenant_use` may be NULL. */
int link_charge(const struct amounts *totals, struct amounts *tenant_use,
		enum surplus_terms *terms);

typedef void link_stop_handler(void *data, const Vb__Link__QpName *qp);

/* Waits for the verdict, and calls `stop` for each Stop that comes first. */
int link_aim(Vb__Link__Aim *aim, link_stop_handler *stop, void *data);
void link_send_stopped(Vb__Link__QpName qp, bool is_destroyed);
void link_send_disconnected(Vb__Link__QpName qp);

/* Waits for the verdict. `picked` may be NULL. */
int link_claim(Vb__Link__Claim *claim, uint16_t *picked);

/* Has the supervisor open a device's file. Returns the descriptor, or a negative errno. */
int link_open(const char *path);

/* What the supervisor has sent unasked, or NULL. Some of it may have come during a wait. */
const Vb__Link__ToWorker *link_next_order(struct frame *frame);
bool link_has_put_off_orders(void);
/* Takes the frame of that order, which will be the next one again. */
void link_put_back(struct frame *frame);

/* Of a held session. With a `refusal`, `object` is the index of the one that could not be made. */
void link_send_ready(Vb__Refusal *refusal, uint32_t object);
void link_send_detached(void);
/* `device` may be NULL, and must last until the next call. */
void link_send_lost(const char *device);

void link_send_inventory(Vb__Inventory *inventory);
/* A Check has been obeyed. The second answers it, unless another supervisor has taken over. */
void link_owe_checked(uint64_t serial);
void link_send_checked(void);

/* For the operator's list of refusals. `limit` may be NULL. */
void link_report_refusal(Vb__Refusal *refusal, const char *limit);
/* Likewise, for what the session has lost with no request of its client's. */
_printf_(2, 3) void link_report_loss(const char *limit, const char *format, ...);

/* These alone may be called from any thread. They are dropped if the link is full. */
void link_offer_stopped(Vb__Link__QpName qp);
/* For the list of refusals too: a failure that was no refusal of the worker's. */
void link_report_failure(Vb__Origin origin, int error, const char *reason);
_printf_(2, 3) void link_log(int priority, const char *format, ...);
