#!/bin/bash
# SPDX-License-Identifier: MIT
# The drop-in with a newer rdma-core than it was built with, on the soft device.
# tests/guest/drop-in.sh has the programs on rxe0.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
(($#)) || exec "${abs_top_builddir:?}/tests/harness/with-daemon" $'[device soft0]\nsoft = full' \
	"$0" inside
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/conda.sh"
. "$abs_top_srcdir/tests/preload/stock.sh"

through() { "$abs_top_builddir/client/verbsctl" run -- "$@"; }

compiles() {
	(cd "$abs_top_srcdir" && cc -fsyntax-only -std=gnu11 -Wall -Werror \
		-include "$abs_top_builddir/config.h" -I. -Ilib -I"$abs_top_builddir" \
		-isystem "$conda/include" dropin/*/*.c)
}

# Only these libraries, since a sanitizer's runtime must not get conda-forge's libstdc++.
newer_case_passes() {
	local output
	mkdir -p lib && ln -sf "$conda"/lib/lib{ibverbs,efa,hns,mana,mlx[45],nl-3,nl-route-3}.so.* lib &&
		output=$(LD_LIBRARY_PATH=$PWD/lib CK_RUN_CASE=$1 \
			"$abs_top_builddir/tests/preload/verbs")
	local status=$?
	echo "$output" && [[ $status == 0 && $output != *SKIP* ]]
}

has_conda "the drop-in with a newer rdma-core" || tap_finish
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit

tap_test "the drop-in compiles with the newer headers" compiles
tap_test "newer and unknown verbs work or are refused, with the newer library" \
	newer_case_passes newer
tap_test "the helpers give what the newer library's give" newer_case_passes helpers
tap_test "the newer providers' calls get their answers" newer_case_passes vendors
if can_run_programs "conda-forge's programs on soft0"; then test_conda_programs "$conda" soft0 0; fi
tap_finish
