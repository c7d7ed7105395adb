/* SPDX-License-Identifier: MIT */
/* What the cases of the conformance suite share. */
#pragma once

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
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
};

extern struct target target;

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

/* How much the test's own daemon has lent of a resource, such as "qps". */
uint64_t in_use(const char *resource);

static inline bool on_rxe(void)
{
	return target.kind == DEVICE_KERNEL;
}

/* For thread domains, allocators and paging, of which only the full profile has its own. */
static inline enum vb_support expected_support(void)
{
	return target.kind == DEVICE_FULL ? VB_NATIVE : VB_EMULATED;
}

/* Loop tests take their QP type from these. */
static const enum ibv_qp_type all_types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
static const enum ibv_qp_type rc_and_ud[] = { IBV_QPT_RC, IBV_QPT_UD };

#define add_for_each(tcase, test, table) tcase_add_loop_test(tcase, test, 0, ARRAY_SIZE(table))

void add_allocator_tests(TCase *tcase);
void add_channel_tests(TCase *tcase);
void add_datagram_tests(TCase *tcase);
void add_domain_tests(TCase *tcase);
void add_error_tests(TCase *tcase);
void add_event_tests(TCase *tcase);
void add_implicit_tests(TCase *tcase);
void add_lifetime_tests(TCase *tcase);
void add_memory_tests(TCase *tcase);
void add_odp_tests(TCase *tcase);
void add_opcode_tests(TCase *tcase);
void add_order_tests(TCase *tcase);
void add_polling_tests(TCase *tcase);
void add_posting_tests(TCase *tcase);
void add_query_tests(TCase *tcase);
void add_quota_tests(TCase *tcase);
void add_request_tests(TCase *tcase);
void add_resize_tests(TCase *tcase);
void add_srq_tests(TCase *tcase);
void add_staging_tests(TCase *tcase);
void add_state_tests(TCase *tcase);
void add_thread_tests(TCase *tcase);
