#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs rxe.sh in a guest.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/rdmacm/programs.sh"

tap_has_time_for "librdmacm on Soft-RoCE, in a guest" || tap_finish

# Each is a share of its own, which the guest's users reach even if they cannot enter the trees.
export VM_SHARE=
for prefix in "$valkey" "$newer" "$ucx"; do
	[[ ! -d $prefix ]] || VM_SHARE+=" $prefix"
done
"$abs_top_srcdir/tests/guest/run.sh" env VERBSD_TEST_PROGRAMS="${VERBSD_TEST_PROGRAMS:-}" \
	VERBSD_TEST_PATIENCE="${VERBSD_TEST_PATIENCE:-}" "$abs_top_srcdir/tests/rdmacm/rxe.sh"
