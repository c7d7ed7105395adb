/* SPDX-License-Identifier: MIT */
/*
 * The real worker, in a thread of this process, and a supervisor that is just enough for it. Its
 * session is a held one, so a violation ends only an attachment, and each input gets its own.
 */
#pragma once

#include "proto/link.h"

#define HOST_SESSION 1

/* The worker has the soft devices soft0 and bare0, and sees no real one. */
void host_start(void);

/* The socket of another port of the fabric, for an input that plays a second worker. */
int host_spare_port(void);

/* Returns a new client's connection. */
int host_attach(void);

/* Waits until the worker has let go of a client that has hung up, or was thrown out. */
void host_await_detachment(void);

/* What the worker holds, less the session itself. */
struct amounts host_ledger(void);

/* Has the sends of the next millisecond wait for the tenant's rate. */
void host_throttle(void);

/* Has the worker describe its objects, as for an operator. It lasts until the next call. */
const Vb__Inventory *host_describe(void);

int worker_main(void);
