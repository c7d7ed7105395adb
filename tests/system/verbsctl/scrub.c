/* SPDX-License-Identifier: MIT */
/* What `verbsctl selftest` takes out of the messages in its report, and what it leaves. */
#include "client/selftest/scrub.h"

#include "base/cleanup.h"
#include "tests/harness/tap.h"

static const struct {
	const char *text, *scrubbed;
} samples[] = {
	{ "cannot reach 10.1.2.3:7471.", "cannot reach <address>:7471." },
	{ "GID ::ffff:192.0.2.1 is gone", "GID <address> is gone" },
	{ "[fe80::2:c903:0:1%ib0]:80 and fd00::1", "[<address>]:80 and <address>" },
	{ "GUID 0002:C903:0000:0001, MAC 52:54:00:12:34:56", "GUID <address>, MAC <address>" },
	{ "guid == 783958085386241, 0x2c90300000001", "guid == <number>, <number>" },
	{ "rocex525400fffe123456 failed", "rocex<number> failed" },
	{ "may not reach LID 7; dlid == 0x1f", "may not reach LID <address>; dlid == <address>" },
	{ "cannot run /srv/bob/bin/verbsd: gone", "cannot run <path>: gone" },
	{ "in \"/home/ann lee/secret/x\" or ../../bob/y", "in \"<path>\" or <path>" },
	{ "Ann at node7.example.org, or node7", "<user> at <host>, or <host>" },
	{ "channel 7 of annex node70", NULL },
	{ "open /dev/infiniband/uverbs0 as root", NULL },
	{ "errors.c:248: status == 12, a read/write of 65536 bytes on mlx5_0", NULL },
};

TEST_CASE("scrub");

TEST_EACH(a_message_keeps_only_what_is_not_private, samples)
{
	_cleanup_(freep) char *scrubbed = NULL;

	scrub_learn("ann", "<user>");
	scrub_learn("root", "<user>");
	scrub_learn("node7", "<host>");
	scrub_learn("node7.example.org", "<host>");
	scrub_learn("/home/ann lee", "/home");
	scrubbed = scrub(samples[_i].text);
	ck_assert_str_eq(scrubbed, samples[_i].scrubbed ?: samples[_i].text);
}

TEST(a_version_stays_though_it_is_like_an_address)
{
	_cleanup_(freep) char *scrubbed = NULL;

	scrub_learn("node7", "<host>");
	scrubbed = scrub_names("227.0.134.0-node7");
	ck_assert_str_eq(scrubbed, "227.0.134.0-<host>");
}
