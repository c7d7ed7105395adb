#!/bin/bash
# SPDX-License-Identifier: MIT
# The conformance suite through verbsd, on the model ConnectX.
. "${abs_top_srcdir:?}/tests/connectx/run.sh"

conforms roce debian
