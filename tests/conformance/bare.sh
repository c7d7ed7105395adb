#!/bin/sh
# SPDX-License-Identifier: MIT
# The conformance suite on a soft device with no feature of its own.
exec "${abs_top_builddir:?}/tests/conformance/conformance" bare0
