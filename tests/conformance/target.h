/* SPDX-License-Identifier: MIT */
/*
 * The device under test. A test may assume what verbs promises, what the device says that it has,
 * and the quirks of the devices that are named here.
 */
#pragma once

#include <netinet/in.h>
#include <string.h>
#include <verbsd/verbsd.h>

#include "tests/harness/complaints.h"

enum device_kind {
	DEVICE_FULL, /* The soft device with every feature. */
	DEVICE_BARE, /* The soft device with none. */
	DEVICE_KERNEL, /* Any that libibverbs drives. */
};

struct target {
	const char *device;
	enum device_kind kind;
	const char *poll;
	const char *habits;

	/* The rest is from target_survey(). Tests use port 1. */
	struct ibv_device_attr_ex attr;
	struct ibv_port_attr port;
	enum vb_support support[VB_FEATURE_SRQ + 1];
	bool has_uc, has_ud, has_ece, has_rereg, has_dmabuf;
	/* Its best IP address. It is empty if nothing can connect by address. */
	char address[INET6_ADDRSTRLEN];
	/* -1 if the table is full. */
	int empty_gid_slot;
};

extern struct target target;

/* Asks the device what it has, through $VERBSD_SOCKET. If that fails, it ends the program. */
void target_survey(void);

/* False in the program that has direct/ in the place of libverbsd. */
bool through_verbsd(void);

static inline bool has_habit(const char *word)
{
	return strstr(target.habits, word) != NULL;
}

static inline bool on_soft(void)
{
	return target.kind != DEVICE_KERNEL;
}

static inline bool on_rxe(void)
{
	return !on_soft() && target.attr.orig_attr.vendor_id == 0xffffff;
}

/* A NIC, or the model of one: see on_model(). */
static inline bool on_nic(void)
{
	return !on_soft() && !on_rxe();
}

/* Whether we know more of it than verbs promises. */
static inline bool on_known_device(void)
{
	return !on_nic() || on_model();
}

static inline bool on_roce(void)
{
	return target.port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

static inline bool target_has(enum ibv_device_cap_flags flags)
{
	return (target.attr.orig_attr.device_cap_flags & flags) == flags;
}
