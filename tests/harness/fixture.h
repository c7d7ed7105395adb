/* SPDX-License-Identifier: MIT */
/*
 * The daemon of a Check test: how to start it, what its operator does to it and sees of it, and
 * the checks at the end. Whatever goes wrong fails the test.
 */
#pragma once

#include <verbsd/admin.h>

#include "base/cleanup.h"
#include "tests/harness/expect.h"
#include "tests/harness/ledger.h"
#include "tests/harness/scratch.h"
#include "tests/harness/text.h"

/*
 * A TEST_CASE() whose tests may start a daemon. After each test and its `tear_down`, the peers are
 * closed and the daemon is stopped. It must exit with 0, no sanitizer may have made a report, and
 * no worker may have died unless the test has set `verbsd->workers_may_die`.
 */
#define DAEMON_CASE(name, ...) TEST_CASE(name, .clean_up = fixture_clean_up, __VA_ARGS__)
void fixture_clean_up(void);

/*
 * For a `tear_down`: they close the peers, and then nothing may be charged to any tenant. The
 * second is for sessions that end in their own time, such as those of killed clients.
 */
void expect_release(void);
void await_release(void);

/* The daemon that the running test has started, or NULL. */
extern struct test_daemon *verbsd;

/* Starts it with the device soft0, and points VERBSD_SOCKET at it. `config` may be NULL. */
void start_daemon(const char *config);
/* The same with members of struct test_daemon_options, and with soft0 only if they say so. */
#define START_DAEMON(...) start_daemon_with(&(const struct test_daemon_options){ __VA_ARGS__ })
void start_daemon_with(const struct test_daemon_options *options);
/* With the checks of DAEMON_CASE(). Peers stay open. */
void stop_daemon(void);
/* Ends it with SIGTERM or SIGKILL, and starts another on the same files. */
void restart_daemon(int signal);

/* In place of tap_main(). The tests that start no daemon share this one. */
int run_with_shared_daemon(const struct test_daemon_options *options);
/* `prepare` runs when that daemon is ready, outside any test. */
int run_with_shared_daemon_after(const struct test_daemon_options *options, void (*prepare)(void));

/* A configuration whose one tenant, "blue", has this user and `keys`. Valid until the next call. */
const char *blue_tenant(const char *keys);
/* A path below the runtime directory. Valid until the next call. */
const char *run_path(const char *path);

/* The log of the daemon and its workers. */
void expect_log(const char *words);
void await_log(const char *words);
int count_in_log(const char *words);

/* The call of libverbsd gives exactly 0. */
#define succeed(call) ck_assert_msg((call) == 0, "%s: %s", #call, vb_last_error())

/* An admin connection, from the first call until admin_leave() or the end of the test. */
struct vb_admin *the_admin(void);
void admin_leave(void);
/* Another, for vb_admin_disconnect(). */
struct vb_admin *connect_admin(void);

/* Replaces the configuration file, and reloads it. */
void reload_with(const char *config);

/* Applies a provision's document, written with ' for ". Returns as the admin call does. */
_printf_(1, 2) int apply(const char *format, ...);
/* The result is for free(). */
char *to_json(const char *document);
/* Most tests name their provision "job". It returns whether there was one. */
int delete_job(void);
#define JOB_SOCKET run_path("provisions/job/socket")

/* Each result is valid until the next call of the same function. */
struct vb_session_info **list_sessions(int expected);
struct vb_tenant_info **list_tenants(int expected);
struct vb_refusal_info **list_refusals(const char *tenant, int expected);
const struct vb_daemon_info *query_daemon(void);
/* NULL if there is none of that name. */
const struct vb_tenant_info *find_tenant(const char *name);
/* The daemon's warning that has `words` in it, or NULL. It calls query_daemon(). */
const char *find_warning(const char *words);

/* The ID and the worker of the session that was made last. */
uint64_t newest_session(void);
pid_t newest_worker(void);
/* Sends SIGSTOP, and returns when each of its threads stands still. */
void stop_process(pid_t process);

/* What is charged to all tenants together of a resource, such as "qps". */
uint64_t in_use(const char *resource);
/* What is charged to the tenant that is listed first. */
uint64_t tenant_use(enum vb_quota quota);
void expect_empty_ledger(void);
void await_empty_ledger(void);

/* The name of a resource whose total is not as expected, or NULL. */
const char *ledger_difference(const struct amounts *expected);
void expect_ledger(const struct amounts *expected);
/* `after` says what should have brought it there, for the message of a failure. */
void await_ledger(const char *after, const struct amounts *expected);
