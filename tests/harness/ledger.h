/* SPDX-License-Identifier: MIT */
/* What a private daemon tells its operator. A call that fails ends the program. */
#pragma once

#include "proto/resource.h"
#include "tests/harness/daemon.h"

/* What all tenants use together. */
struct amounts ledger_read(const struct test_daemon *daemon);

pid_t ledger_newest_worker(const struct test_daemon *daemon);

/* The worker that waits for the next session. Call it after a session, while there is none. */
pid_t ledger_await_spare(const struct test_daemon *daemon);
