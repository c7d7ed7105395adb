/* SPDX-License-Identifier: MIT */
/* What the cases of the conformance suite share. */
#pragma once

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "tests/conformance/target.h"
#include "tests/harness/fixture.h"
#include "tests/harness/traffic.h"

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

/* How far a long loop test goes. The guest is slow, so there only a full run takes every turn. */
static inline int turns(int all)
{
	return on_rxe() && !is_full_run() ? 1 : all;
}

static inline bool is_native(enum vb_feature feature)
{
	return target.support[feature] == VB_NATIVE;
}

/* For the `skip` of a case. */
#define UNLESS(condition, reason) ((condition) ? NULL : (reason))
#define UNLESS_CONNECTION_MANAGER                                   \
	(UNLESS(!on_model(), "the model has no connection manager") \
		 ?: UNLESS(!on_nic() || *target.address,            \
			   "the device has no IP address, or rdma_ucm is not loaded"))
#define UNLESS_WINDOWS                                                            \
	UNLESS(target_has(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B), \
	       "the device lacks memory windows of type 1 or 2B")

/* As expect_completion(), for an error whose status NICs choose differently. */
#define expect_error_like(cq, id, status) expect_error_like_at(__FILE__, __LINE__, cq, id, status)
static inline void expect_error_like_at(const char *file, int line, struct vb_cq *cq, uint64_t id,
					enum ibv_wc_status status)
{
	struct ibv_wc wc;

	if (!on_nic()) {
		expect_completion_at(file, line, cq, id, status);
		return;
	}
	wc = wait_completion(cq);
	if (wc.wr_id != id || wc.status == IBV_WC_SUCCESS || wc.status == IBV_WC_WR_FLUSH_ERR)
		fail_at(file, line, "Expected an error for %ju, got %ju (%s)", (uintmax_t)id,
			(uintmax_t)wc.wr_id, ibv_wc_status_str(wc.status));
}

static inline uint8_t empty_gid_slot(void)
{
	if (target.empty_gid_slot < 0)
		tap_skip("the port's table of GIDs has no empty slot");
	return (uint8_t)target.empty_gid_slot;
}

/* Skips a test of what verbsd adds to a device, in a run without it. */
static inline void require_verbsd(const char *what)
{
	if (!through_verbsd())
		tap_skip("it needs verbsd for %s", what);
}
#define UNLESS_VERBSD UNLESS(through_verbsd(), "it tests verbsd and not the device")

#undef expect_refusal
#define expect_refusal(call, error, words) \
	(require_verbsd("a refusal"),      \
	 expect_refusal_at(__FILE__, __LINE__, #call, (call), (error), (words)))

/* The explanation of the last failed completion, where there is one, has these words. */
#define expect_explanation(words)                                \
	do {                                                     \
		if (through_verbsd())                            \
			assert_contains(vb_last_error(), words); \
	} while (0)

/* The test posts work that only verbsd would keep from the device. */
static inline void breaks_the_rules(void)
{
	if (!through_verbsd())
		provoke_complaints();
}

/* For a test that writes the device's address before a port, or gives it to an interface. */
static inline const char *ipv4_address(void)
{
	if (strchr(target.address, ':'))
		tap_skip("the device has no IPv4 address");
	return target.address;
}

static inline void require_roce(void)
{
	if (!on_roce())
		tap_skip("the port is not RoCE");
}

/* Loop tests take their QP type from these. */
static const enum ibv_qp_type all_types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
static const enum ibv_qp_type rc_and_ud[] = { IBV_QPT_RC, IBV_QPT_UD };
