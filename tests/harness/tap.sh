# SPDX-License-Identifier: MIT
# TAP for test scripts, which source this and end with tap_finish.
# shellcheck shell=bash

tap_count=0
tap_failed=0

# tap_test NAME COMMAND... passes if the command does. Its output is shown only if it fails.
tap_test() {
	local output

	((++tap_count))
	if output=$("${@:2}" 2>&1); then
		echo "ok $tap_count - $1"
	else
		echo "not ok $tap_count - $1"
		echo "# ${output//$'\n'/$'\n'# }"
		tap_failed=1
	fi
}

# tap_skip NAME REASON
tap_skip() {
	echo "ok $((++tap_count)) - $1 # SKIP $2"
}

# Whether to run what CI has no time for.
tap_is_full() { [[ ${VERBSD_TEST_FULL:-} ]]; }

# tap_has_time_for NAME is true in a full run. In any other, it reports NAME as skipped.
tap_has_time_for() {
	tap_is_full && return
	tap_skip "$1" "it is slow, and runs with VERBSD_TEST_FULL=1"
	return 1
}

# tap_slow NAME COMMAND...
tap_slow() {
	if tap_has_time_for "$1"; then tap_test "$@"; fi
}

tap_finish() {
	echo "1..$tap_count"
	exit "$tap_failed"
}
