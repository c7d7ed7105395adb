/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/account.h"

#include "tests/fuzz/fuzz.h"

void account_post(struct account *account, const struct submission *head, bool has_bad_sge)
{
	if (head->kind == SUBMIT_SEND) {
		account->sends[account->posted].signaled = head->flags & IBV_SEND_SIGNALED;
		account->sends[account->posted++].must_fail = has_bad_sge;
	} else if (head->tag < RAW_DEPTH) {
		if (account->receives[head->tag]++ == 0)
			account->may_receive[head->tag] = false;
		account->may_receive[head->tag] |= !has_bad_sge;
	}
}

static void complete_send(struct account *account, uint32_t number, bool succeeded)
{
	REQUIRE(number >= account->retired && number < account->posted,
		"send %u completed, and %u to %u were outstanding", number, account->retired,
		account->posted);
	for (; account->retired < number; account->retired++)
		REQUIRE(!account->sends[account->retired].signaled &&
				!account->sends[account->retired].must_fail,
			"the completion of send %u was lost", account->retired);
	REQUIRE(!succeeded || !account->sends[number].must_fail, "send %u passed with a bad SGE",
		number);
	REQUIRE(!succeeded || account->sends[number].signaled, "send %u was not signalled", number);
	account->retired++;
}

void account_complete(struct account *account, const struct completion *completion)
{
	const bool succeeded = completion->status == IBV_WC_SUCCESS;
	const uint32_t tag = completion->tag;

	if (completion->kind == SUBMIT_SEND) {
		complete_send(account, tag, succeeded);
		return;
	}
	REQUIRE(tag < RAW_DEPTH && account->receives[tag] > 0, "receive %u was not outstanding",
		tag);
	REQUIRE(!succeeded || account->may_receive[tag] ||
			completion->opcode == IBV_WC_RECV_RDMA_WITH_IMM,
		"receive %u passed with a bad SGE", tag);
	account->receives[tag]--;
}

uint32_t account_free_tag(const struct account *account)
{
	uint32_t tag = 0;

	while (tag < RAW_DEPTH && account->receives[tag] > 0)
		tag++;
	return tag;
}

bool account_is_owed(const struct account *account)
{
	for (uint32_t number = account->retired; number < account->posted; number++)
		if (account->sends[number].signaled || account->sends[number].must_fail)
			return true;
	for (uint32_t tag = 0; tag < RAW_DEPTH; tag++)
		if (account->receives[tag] > 0)
			return true;
	return false;
}
