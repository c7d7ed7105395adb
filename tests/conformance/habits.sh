#!/bin/bash
# SPDX-License-Identifier: MIT
# The conformance suite on a soft device with the habits of real providers. Some habits hide others,
# so the ordinary run has two groups of them, and a full run also has each alone.
# shellcheck disable=SC2317 # tap_test calls the functions.
. "${abs_top_srcdir:?}/tests/harness/tap.sh"

# A failure prints the tests that failed.
conforms() {
	local output
	output=$(VERBSD_TEST_HABITS=$1 "${abs_top_builddir:?}/tests/conformance/conformance" 2>&1) && return
	grep -v '^ok ' <<<"$output"
	return 1
}

[[ -z ${VERBSD_TEST_SANITIZED:-} ]] || tap_has_time_for "the habits under a sanitizer" || tap_finish

for habits in "no_query_qp, silent_flush, stray_completions" "no_channel, signalled_only, no_posts_in_error"; do
	tap_test "the suite passes with $habits" conforms "$habits"
done
for habit in no_query_qp silent_flush no_channel signalled_only slow_commands no_solicited no_posts_in_error stray_completions; do
	if tap_has_time_for "the suite with $habit alone"; then
		tap_test "the suite passes with $habit" conforms "$habit"
	fi
done
tap_finish
