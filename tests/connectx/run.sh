# SPDX-License-Identifier: MIT
# For the test scripts here, which differ in the port and in whose libmlx5 drives the model.
# shellcheck shell=bash

. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/conda.sh"

# on_connectx LINK LIBRARIES COMMAND... becomes a command that prints TAP, or reports it as skipped.
on_connectx() {
	local name="the model ConnectX as $1, with $2's libmlx5"

	[[ -z ${VERBSD_TEST_SANITIZED:-} ]] || {
		tap_skip "$name" "the suite has its turn under a sanitizer on the soft device"
		tap_finish
	}
	[[ $2 != conda ]] || has_conda "$name" || tap_finish
	exec "$abs_top_srcdir/tests/connectx/with-connectx" "$@"
}

# conforms LINK LIBRARIES
conforms() { on_connectx "$1" "$2" "${abs_top_builddir:?}/tests/conformance/conformance" mlx5_0; }
