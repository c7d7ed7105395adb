/* SPDX-License-Identifier: MIT */
/*
 * The setting of every test of tenants: a private daemon with soft0 and other0, on which the test's
 * user is the tenant "blue". After each test the ledger must be empty, and the daemon end cleanly.
 */
#pragma once

#include "base/clock.h"
#include "tests/harness/fixture.h"
#include "tests/harness/gid.h"
#include "tests/harness/raw_cm.h"
#include "tests/harness/traffic.h"

#define SITE_MAX_MEMBERS 8

/* A session of the raw client. */
struct member {
	struct raw raw;
	struct raw_objects objects;
};

/* The tests of this case run in that setting, which each starts with site_start(). */
#define SITE_CASE(name, ...) \
	DAEMON_CASE(name, .timeout = 180, .tear_down = site_tear_down, __VA_ARGS__)
void site_tear_down(void);
/* A `set_up` that leaves other0 out. It has the same IPv4 address as soft0, and would get it. */
void site_omit_other_device(void);
/* The same, for tests that depend so little on the device that only a full run has them on rxe0. */
void site_omit_other_device_or_skip(void);

/* The guest runs some cases on Soft-RoCE too. */
static inline bool on_kernel_device(void)
{
	return getenv("VERBSD_TEST_DEVICE");
}

/* `lines` go on with the section of blue. A `memlock` is as in struct test_daemon_options. */
void site_start(const char *lines);
void site_start_with_memlock(const char *lines, rlim_t memlock);

/* Replaces those lines, and returns when every worker has heard. */
void site_reload(const char *lines);

/* The whole file for those lines, for free(). */
char *site_config(const char *lines);

/* A peer in a provision of that name, which is a tenant of its own. */
#define STRANGER(name, ...) site_stranger(name, (struct peer_options){ __VA_ARGS__ })
struct peer *site_stranger(const char *name, struct peer_options options);

/* A peer that has connected as another user. It needs root. */
struct peer *site_peer_of_user(uid_t uid);

/* The first has said hello. The second holds `objects` too. */
struct member *site_enter(void);
struct member *site_join(void);

/* Sessions that connect by address: of blue, and of a provision with those members of JSON. */
struct raw_cm *site_dialer(void);
struct raw_cm *site_job_dialer(const char *name, const char *members_of_json);

/* The result of a raw_cm_*() call is that error, and its reason has these words. */
#define expect_cm_refusal(cm, call, error, words)         \
	do {                                              \
		ck_assert_int_eq(call, -(error));         \
		assert_contains((cm)->raw.reason, words); \
	} while (0)

/* Returns when all that the session held is back. */
void site_leave(struct raw *raw);

/* How many sends wait for a rate, in all sessions. */
uint32_t site_throttled(void);

/*
 * Since `start`, `count` turns of a rate have begun, of which it allows `per_second`. Only the last
 * one and the burst can have taken no time, however fast or slow the machine is.
 */
void assert_paced(uint64_t start, uint64_t count, uint64_t per_second);

/* Waits until the operator can see that this configuration key has forbidden something. */
void site_await_refusal(const char *key);

/* The request is refused with that errno and these words, and the session goes on. */
void member_refused(struct member *member, void *body, int error, const char *words);

/*
 * The same for every use of a path: in an address handle, as a QP's, and as its alternate on the
 * way to RTR, to RTS and in RTS. The second wants all of them to be accepted.
 */
void member_path_refused(struct member *member, Vb__AhAttr path, int error, const char *words);
void member_path_accepted(struct member *member, Vb__AhAttr path);

void member_destroy(struct member *member, Vb__Kind kind, uint32_t handle);
const Vb__QpAttr *member_query_qp(struct member *member, const struct raw_qp *qp);
uint32_t member_create_ah(struct member *member, Vb__AhAttr *address);

/* A signalled request. One-sided ones aim at `offset` in the second half of the member's MR. */
struct submission member_request(const struct member *member, const struct raw_qp *qp,
				 enum ibv_wr_opcode opcode, uint32_t offset);
/* A signalled datagram from the member's UD QP to that of `to`. */
struct submission member_datagram(const struct member *member, uint32_t ah,
				  const struct member *to);
#define MEMBER_TARGET (RAW_MR_SIZE / 2)

/* These use the default thread. A send takes the start of the MR, and a receive its second half. */
void member_post(struct member *member, struct submission head, uint32_t length);
void member_post_recv(struct member *member, const struct raw_qp *qp, uint32_t length);

/* The next completion on the default thread must be this one. */
struct completion member_expect(struct member *member, const struct raw_qp *qp, uint32_t tag,
				enum ibv_wc_status status);

/* Moves a datagram with checked data, and gives its receive. The GRH is at MEMBER_TARGET. */
struct completion member_check_datagram(struct member *from, struct submission datagram,
					struct member *to);
