#!/bin/bash
# SPDX-License-Identifier: MIT
# The model ConnectX catches a fault that is planted in the worker.
. "${abs_top_srcdir:?}/tests/connectx/run.sh"

on_connectx infiniband debian "${abs_top_builddir:?}/tests/connectx/planted"
