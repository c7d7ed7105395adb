#!/bin/bash
# SPDX-License-Identifier: MIT
# verbsctl selftest on rxe0: as root, and as a tenant to whom the device is closed.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/system/verbsctl/selftest-report.sh"
. "$abs_top_srcdir/tests/guest/setup.sh"

# The client cannot enter the build tree, so it gets one with the parts that verbsctl looks for.
install -D verbsctl -t client/.libs && install -D verbsd verbsd-worker -t daemon &&
	install -D "$build/dropin/.libs/libverbsd-preload.so" -t dropin/.libs &&
	install -D "$build"/client/selftest/{verbsd-selftest-job,.libs/verbsd-conformance} \
		-t client/selftest || exit

passes_as_root() {
	reports 0 client/.libs/verbsctl selftest &&
		has '^device +rxe0' '^provider +librxe' '^comparison +passed' '^conformance +passed'
}

tells_a_tenant_what_it_cannot_run() {
	reports 3 as_client client/.libs/verbsctl selftest rxe0 &&
		has '^service +passed' '^comparison +skipped: .*closed to you' \
			'^conformance +skipped: .*rdma-direct'
}

start_daemon
tap_test "selftest tells a tenant what it cannot run" tells_a_tenant_what_it_cannot_run
tap_test "selftest passes on rxe0" passes_as_root
sed 's/^/# /' report
kill "$daemon"
wait "$daemon"
tap_finish
