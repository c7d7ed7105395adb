# SPDX-License-Identifier: MIT
# conda-forge's rdma-core, which is newer than Debian's. ./dev test installs it.
# shellcheck shell=bash

conda=${abs_top_srcdir:?}/build/rdma-core

# has_conda NAME is true if it is there. If not, it reports NAME as skipped.
has_conda() {
	[[ -e $conda/lib/libibverbs.so.1 ]] && return
	tap_skip "$1" "conda-forge's rdma-core is not in build/; ./dev test installs it with micromamba"
	return 1
}
