#!/bin/bash
# SPDX-License-Identifier: MIT
# librdmacm through the drop-in, on the soft device: the tests of this folder, and real programs.
# shellcheck disable=SC2317 # The tests call the functions.
set -uo pipefail
(($#)) || exec "${abs_top_builddir:?}/tests/harness/with-daemon" $'[device soft0]\nsoft = full' \
	"$0" inside
. "${abs_top_srcdir:?}/tests/rdmacm/programs.sh"
device=soft0 host=127.0.0.1
suite=("$abs_top_builddir/tests/rdmacm/rdmacm" "$host" ::1)

through() { "$abs_top_builddir/client/verbsctl" run -- "$@"; }
has_listener() {
	"$abs_top_builddir/client/verbsctl" metrics | grep -E '^verbsd_tenant_listeners.* [1-9]' >/dev/null
}

# A sanitizer's runtime must come before the drop-in.
preloaded() {
	local runtime
	runtime=$(ldd "$1" | awk '/lib[at]san/ { print $3 }')
	LD_PRELOAD="$runtime $abs_top_builddir/dropin/.libs/libverbsd-preload.so" "$@"
}

with_newer_library() {
	install -Dt newer "$conda"/lib/lib{rdmacm.so.1,ibverbs.so.1,nl-3.so.200,nl-route-3.so.200} &&
		LD_LIBRARY_PATH=$PWD/newer preloaded "$@"
}

test_program() { tap_test "$2 on soft0" is_served "$1" through through; }

work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
run_suite "the installed librdmacm" preloaded "${suite[@]}"
if has_conda "conda-forge's librdmacm"; then
	run_suite "conda-forge's librdmacm" with_newer_library "${suite[@]}"
fi
if can_run_programs "programs of librdmacm on soft0"; then
	for_each_program test_program "on soft0"
	if ! command -v mckey >/dev/null; then
		tap_skip "mckey on soft0" "rdmacm-utils is not installed"
	elif tap_has_time_for "mckey on soft0"; then
		test_program mckey mckey
	fi
fi
tap_finish
