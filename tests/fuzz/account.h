/* SPDX-License-Identifier: MIT */
/* What a queue has been given, and so which completions it may yield and still owes. */
#pragma once

#include "tests/harness/raw_objects.h"

#define ACCOUNT_MAX_SENDS 1024

struct account {
	uint32_t handle;
	/* Sends, by their numbers. */
	uint32_t posted, retired;
	struct {
		bool signaled, must_fail;
	} sends[ACCOUNT_MAX_SENDS];
	/* How many receives have each tag, and whether one of those may succeed with data. */
	uint32_t receives[RAW_DEPTH];
	bool may_receive[RAW_DEPTH];
};

/* `has_bad_sge` says that the request reaches outside what its keys allow. */
void account_post(struct account *account, const struct submission *head, bool has_bad_sge);
void account_complete(struct account *account, const struct completion *completion);

/* RAW_DEPTH if there is none. */
uint32_t account_free_tag(const struct account *account);
bool account_is_owed(const struct account *account);
