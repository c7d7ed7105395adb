#!/bin/bash
# SPDX-License-Identifier: MIT
# Real programs through the drop-in, on the model ConnectX as InfiniBand and as RoCE.
# shellcheck disable=SC2317 # The tests call the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/programs/programs.sh"
device=mlx5_0

through() { "$abs_top_builddir/client/verbsctl" run -- "$@"; }
administer() { "$abs_top_builddir/client/verbsctl" "$@"; }

# On InfiniBand it goes by the LID alone, as it does when it is given no GID.
plays_pingpong() { pingpong through through "$device" $((gid_index ? gid_index : -1)) "$1" -s 1000; }

# LINK COMMAND... is how this script runs itself, beside a daemon on a model of its own.
if (($#)); then
	if [[ $1 == roce ]]; then gid_index=3; else gid_index=0; fi
	"${@:2}"
	exit
fi

on() {
	"$abs_top_srcdir/tests/connectx/with-connectx" "$1" debian \
		"$abs_top_builddir/tests/harness/with-daemon" "" "$script" "$@"
}

builds_and_is_served() { { [[ -e $1.built ]] || "build_$1"; } && touch "$1.built" && on "$link" is_served "$1" "$2"; }
test_program() { tap_test "$3 on the model as $link" builds_and_is_served "$1" "$2"; }

can_run_programs "real programs on the model ConnectX" || tap_finish
script=$(realpath "$0")
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
: "${VERBSD_TEST_PROGRAMS:=ucx_debian ucx_conda nccl perftest}"

for link in infiniband roce; do
	for kind in rc ud; do
		tap_test "ibv_${kind}_pingpong on the model as $link" on $link plays_pingpong $kind
	done
	for_each_program test_program "on the model as $link"
done
tap_finish
