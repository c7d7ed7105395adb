/* SPDX-License-Identifier: MIT */
/* The soft device: a RoCE adapter made of software, which joins the sessions of one daemon. */
#pragma once

#include "daemon/device/provider/ops.h"
#include "proto/link.h"

enum soft_profile {
	/* Thread domains, allocators, on-demand paging and in-order data, as strict as hardware. */
	SOFT_PROFILE_FULL,
	/* None of those. */
	SOFT_PROFILE_BARE,
};

extern const struct device_ops soft_ops;

/* Takes over the socket to the supervisor's fabric. Call it once, before soft_open(). */
void soft_join(int fabric);

/* Such a fabric knows only of QP numbers and circuits, and hangs up on any other request. */
void soft_set_fabric_outdated(bool is_outdated);

__be64 soft_guid(const char *name);

/* As ibv_open_device(). Contexts reach each other if they have the same name. */
struct ibv_context *soft_open(const char *name, enum soft_profile profile);

/* Bits of Vb__Link__Habit, for a context that has no objects yet. */
void soft_take_habits(struct ibv_context *context, uint32_t habits);

/* These faults replace all others. `counts`, which may be NULL, is used until the next call. */
void soft_inject(const Vb__Link__Check *check, struct fault_counts *counts);

/* For a handler of SIGBUS. If the device was touching an MR, this fails that work and never
 * returns. */
void soft_rescue(const void *address);

/* Whether a fault has removed the device. Its contexts are the caller's to close. */
bool soft_has_vanished(const char *name);
