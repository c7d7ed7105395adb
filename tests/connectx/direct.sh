#!/bin/bash
# SPDX-License-Identifier: MIT
# The conformance suite on the model ConnectX, with no verbsd in between.
. "${abs_top_srcdir:?}/tests/connectx/run.sh"

# shellcheck disable=SC2016 # The inner shell expands them.
on_connectx roce debian sh -c 'LD_PRELOAD=$VERBSD_TEST_PRELOAD exec "$0" mlx5_0' \
	"${abs_top_builddir:?}/tests/conformance/direct/conformance"
