#!/bin/bash
# SPDX-License-Identifier: MIT
# What verbsd makes of InfiniBand's routing, and of other kinds of node, which the model poses as.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
[[ ${CONNECTX_DIR:-} ]] || exec "$abs_top_srcdir/tests/connectx/with-connectx" infiniband debian "$0"
cd "${abs_top_builddir:?}" || exit

# ctl CONFIGURATION ARGUMENT...
ctl() { tests/harness/with-daemon "$1" client/verbsctl "${@:2}" 2>&1; }
tenant() { printf '[tenant t]\nusers = %s\n' "$UID" && printf '%s\n' "$@"; }

# says WORDS COMMAND...
says() {
	local output
	output=$("${@:2}")
	[[ $output == *"$1"* ]] || { echo "expected \"$1\" in: $output" && false; }
}

pose_as() { echo "$1" >"$CONNECTX_DIR/sys/class/infiniband/mlx5_0/node_type"; }

# The model's port has the LID 7.
tap_test "a listed LID is reached" ctl "$(tenant 'lids = 3, 6-8')" ping --count 1
tap_test "another LID is refused" says "may not reach LID 7" ctl "$(tenant 'lids = 3, 8-9')" ping --count 1
tap_test "an allowed GID opens no LID" \
	says "InfiniBand routes by LID" ctl "$(tenant 'peers = fe80::/64')" ping --count 1
tap_test "a path by LID alone needs no listed GID" \
	ctl "$(tenant 'peers = fd00::1' 'lids = 7')" ping --count 1

soft=$'[device soft0]\nsoft = full'
tap_test "an adapter is the default device before a soft one" says mlx5_0 ctl "$soft" ping --count 1
# The model has no connection manager.
tap_test "the soft manager does not stand in for a missing one" \
	says "modprobe rdma_ucm" ctl "$soft" ping --cm 127.0.0.1

pose_as "4: RNIC"
tap_test "iWARP is the default device only after the others" says soft0 ctl "$soft" ping --count 1
if [[ ${VERBSD_TEST_SANITIZED:-} ]]; then
	tap_skip "iWARP is shown as that" "stock programs are not run under a sanitizer"
else
	tap_test "iWARP is shown as that" says "iWARP (1)" ctl "" run ibv_devinfo
fi

pose_as "2: switch"
tap_test "a switch is not offered" says "choose from soft0" ctl "$soft" ping --count 1 --device mlx5_0
tap_finish
