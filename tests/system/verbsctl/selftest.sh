#!/bin/bash
# SPDX-License-Identifier: MIT
# verbsctl selftest, beside a daemon that stands for the host's, and on the model ConnectX.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
verbsctl=${abs_top_builddir:?}/client/verbsctl
if (($# == 0)); then
	printf -v config '[device soft7]\nsoft = full\n[tenant blue]\nusers = %s\n' "$EUID"
	exec "$abs_top_builddir/tests/harness/with-daemon" "$config" "$0" inside
fi
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/system/verbsctl/selftest-report.sh"
work=$(mktemp -d /tmp/selftest.XXXXXX) && trap 'rm -rf "$work"' EXIT && cd "$work" && mkdir tmp || exit
# The drop-in comes before a sanitizer's runtime.
export TMPDIR=$work/tmp ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0

selftest() { "$verbsctl" selftest "$@"; }
without_daemon() { VERBSD_SOCKET=$work/none selftest "$@"; }
left_nothing() { [[ -z $(ls -A tmp) ]] && ! grep -qsaF "TMPDIR=$TMPDIR/" /proc/[0-9]*/environ; }

passes_on_a_soft_device() {
	reports 0 selftest soft7 --cases opcodes,queries &&
		has '^device +soft7' '^service +passed' '^comparison +skipped: .*a soft device' \
			'^conformance +passed: .* 2 of 2 cases' '^Selftest passed' &&
		grep -F '[2/2]' progress && left_nothing
}

leaves_the_daemon_alone() {
	[[ $("$verbsctl" refusals --json | tr -d ' \n') == '[]' ]]
}

passes_with_no_daemon() {
	CK_RUN_SUITE=none reports 0 without_daemon soft0 --cases opcodes --json &&
		has '"verdict": "passed"' '"failed": 0' '"passed": [1-9]' '"status": "skipped"' &&
		python3 -m json.tool report >/dev/null
}

# fails_under WORDS FAULT...
fails_under() {
	local status=0
	"$verbsctl" fault "${@:2}" || return
	reports 1 selftest soft7 --cases polling && has "^service +failed: .*$1" '^Selftest failed' ||
		status=1
	"$verbsctl" fault clear && return "$status"
}

refuses() { reports 1 selftest "${@:2}" && has "$1"; }

# The delay holds up the job for longer than the test may take.
ends_though_the_device_is_stuck() {
	local status=0
	"$verbsctl" fault delay 60s || return
	reports 3 selftest soft7 --seconds 10 &&
		has '^service +skipped: there was no time' '^conformance +skipped: there was no time' \
			'^Selftest incomplete' && left_nothing || status=1
	"$verbsctl" fault clear && return "$status"
}

# The pipe ends when the last of verbsctl's own processes has gone.
is_interrupted() {
	local line pid
	mkfifo pipe
	"$verbsctl" selftest soft7 --cases opcodes,threads,errors,srq,states,windows >report 2>pipe &
	pid=$!
	while read -r line; do
		[[ $line != *'[1/6]'* ]] || kill "$pid"
	done <pipe
	cat report && has '^Selftest incomplete' '^  --cases .*windows' && left_nothing
}

# In a copy of the build tree, the daemon does not start for a test that needs one of its own.
reports_a_failed_test() {
	local build=$abs_top_builddir
	mkdir -p tree/{client/.libs,daemon} && cp "$build/client/.libs/verbsctl" tree/client/.libs &&
		ln -s "$build/client/selftest" tree/client && ln -s "$build/dropin" tree || return
	cat >tree/daemon/verbsd <<-SCRIPT
		#!/bin/sh
		case \$TMPDIR in */verbsd-test.*) exit 1 ;; esac
		exec "$build/daemon/verbsd" "\$@"
	SCRIPT
	chmod +x tree/daemon/verbsd
	LD_LIBRARY_PATH=$build/lib/.libs reports 1 tree/client/.libs/verbsctl selftest soft7 --cases quotas &&
		has '^conformance +failed' '^  quotas: [a-z_]+ [a-z]+\.c:[0-9]+$' '^    .*test_daemon_start' &&
		grep -F 'quotas FAILED' progress
}

# on_model LINK ARGUMENT...
on_model() {
	# shellcheck disable=SC2016 # The inner shell expands them.
	VERBSD_SOCKET=$work/none "$abs_top_srcdir/tests/connectx/with-connectx" "$1" debian \
		sh -c 'LD_PRELOAD=$VERBSD_TEST_PRELOAD exec "$@"' sh "$verbsctl" selftest mlx5_0 "${@:2}"
}

passes_on_the_model() {
	reports 0 on_model "$@" &&
		has '^provider +libmlx5' '^part +vendor 0x2c9' "^link_layer +$1" '^comparison +passed' \
			'64 KiB write.* us +[0-9.]+$' '^conformance +passed'
}

tap_test "it passes on a soft device, and leaves nothing behind" passes_on_a_soft_device
tap_test "the running daemon has had nothing to refuse" leaves_the_daemon_alone
tap_test "it passes with no running daemon, as JSON" passes_with_no_daemon
tap_test "an error completion fails it" \
	fails_under 'the send failed: transport retry counter' fail-completions --status RETRY_EXC_ERR
tap_test "a failed registration fails it" fails_under 'ibv_reg_mr' fail-registrations
tap_test "a port that is down fails it" fails_under 'soft7 has no active port' port-down
tap_test "a conformance test that fails is named, with its reason" reports_a_failed_test
tap_test "an unknown case fails it" refuses 'there is no case "opcode"' soft7 --cases opcode
tap_test "it ends on time when the device is stuck" ends_though_the_device_is_stuck
tap_test "after a signal it cleans up, and says what it has not run" is_interrupted
tap_slow "all of it passes on soft0" reports 0 without_daemon soft0
if [[ ${VERBSD_TEST_SANITIZED:-} ]]; then
	tap_skip "it passes on the model ConnectX" "stock providers are not run under a sanitizer"
else
	tap_test "it passes on the model ConnectX" passes_on_the_model infiniband --cases opcodes
	for link in infiniband roce; do
		tap_slow "all of it passes on the model ConnectX as $link" passes_on_the_model $link
	done
fi
tap_finish
