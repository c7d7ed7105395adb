/* SPDX-License-Identifier: MIT */
/* What the cases of the conformance suite share. */
#pragma once

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "tests/harness/fixture.h"
#include "tests/harness/traffic.h"

enum device_kind {
	DEVICE_FULL, /* The soft device with every feature. */
	DEVICE_BARE, /* The soft device with none. */
	DEVICE_KERNEL, /* Soft-RoCE. */
};

struct target {
	const char *device;
	enum device_kind kind;
	const char *poll;
	const char *habits;
};

extern struct target target;

static inline bool has_habit(const char *word)
{
	return strstr(target.habits, word) != NULL;
}

/* On the soft device, and on the guest's rxe0. */
#define EMPTY_GID_SLOT 2

/* What a daemon has beyond the target. Each text is lines of that section of its configuration. */
struct setup {
	const char *poll;
	const char *device;
	const char *tenant;
	size_t memlock;
};

/* Gives the running test a daemon of its own. Call it before the first session. */
#define OWN_DAEMON(...) use_own_daemon(&(struct setup){ __VA_ARGS__ })
void use_own_daemon(const struct setup *setup);

/* PEER() and PAIR() after an OWN_DAEMON(), whose ledger the test can then read. */
static inline struct peer *own_peer(void)
{
	OWN_DAEMON();
	return PEER();
}
#define OWN_PAIR(...) (OWN_DAEMON(), PAIR(__VA_ARGS__))

static inline bool on_rxe(void)
{
	return target.kind == DEVICE_KERNEL;
}

/* How far a long loop test goes. The guest is slow, so there only a full run takes every turn. */
static inline int turns(int all)
{
	return on_rxe() && !is_full_run() ? 1 : all;
}

/* For thread domains, allocators and paging, of which only the full profile has its own. */
static inline enum vb_support expected_support(void)
{
	return target.kind == DEVICE_FULL ? VB_NATIVE : VB_EMULATED;
}

/* Loop tests take their QP type from these. */
static const enum ibv_qp_type all_types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
static const enum ibv_qp_type rc_and_ud[] = { IBV_QPT_RC, IBV_QPT_UD };
