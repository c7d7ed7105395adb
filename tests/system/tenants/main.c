/* SPDX-License-Identifier: MIT */
/* What an operator sets for a tenant holds, also against a client that does without libverbsd. */
#include "tests/system/tenants/cases.h"

int main(void)
{
	site_run_case("quotas", add_quota_tests);
	site_run_case("view", add_view_tests);
	site_run_case("reach", add_reach_tests);
	site_run_case("strangers", add_stranger_tests);
	site_run_case("withdrawal", add_withdrawal_tests);
	site_run_case("rates", add_rate_tests);
	site_run_case("backlog", add_backlog_tests);
	site_run_case("neighbours", add_neighbour_tests);
	return tap_finish();
}
