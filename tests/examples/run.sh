#!/bin/bash
# SPDX-License-Identifier: MIT
# Every program of doc/examples, on both profiles of the soft device.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/examples/expected.sh"
cd "${abs_top_builddir:?}" || exit

with_daemon=(tests/harness/with-daemon $'[device full0]\nsoft = full\n[device bare0]\nsoft = bare')

for name in $(list_examples); do
	tap_test "$name on the full profile" \
		example_works "$name" native "${with_daemon[@]}" "doc/examples/$name" full0
	tap_test "$name on the bare profile" \
		example_works "$name" emulated "${with_daemon[@]}" "doc/examples/$name" bare0
done
tap_finish
