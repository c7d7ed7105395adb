#!/bin/bash
# SPDX-License-Identifier: MIT
# The conformance suite on a soft device with no feature of its own.
. "${abs_top_srcdir:?}/tests/harness/tap.sh"

[[ -z ${VERBSD_TEST_SANITIZED:-} ]] || tap_has_time_for "the bare profile under a sanitizer" ||
	tap_finish
exec "${abs_top_builddir:?}/tests/conformance/conformance" bare0
