/* SPDX-License-Identifier: MIT */
/* Taking over the sessions that the last supervisor left. */
#pragma once

#include "daemon/supervisor/supervisor.h"

/*
 * The tenants and provisions are loaded, and nothing has been served yet. When it returns, the
 * ledger is whole. A failure leaves the sessions to the next supervisor.
 */
int sessions_resume(struct supervisor *supervisor, struct reason *reason);
