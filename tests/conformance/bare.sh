#!/bin/sh
# SPDX-License-Identifier: MIT
# The conformance suite on a soft device with no feature of its own.
if [ -n "${VERBSD_TEST_SANITIZED:-}" ] && [ -z "${VERBSD_TEST_FULL:-}" ]; then
	echo "1..0 # SKIP it is slow under a sanitizer, and runs with VERBSD_TEST_FULL=1"
	exit
fi
exec "${abs_top_builddir:?}/tests/conformance/conformance" bare0
