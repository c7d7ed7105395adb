/* SPDX-License-Identifier: MIT */
/* What each tenant holds, against its limits. */
#pragma once

#include "daemon/supervisor/refusal.h"
#include "proto/resource.h"

struct account {
	const char *tenant;
	struct amounts limits;
	/* The sum of its receipts. */
	struct amounts used;
};

/* One session's share of an account. It starts with nothing held. */
struct receipt {
	struct account *account;
	struct amounts held;
};

/* Makes `wanted` the receipt's totals, or changes nothing and returns -EDQUOT. */
int ledger_hold(struct receipt *receipt, const struct amounts *wanted, struct refusal *refusal);

void ledger_release(struct receipt *receipt);
