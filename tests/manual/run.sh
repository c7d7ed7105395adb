#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs the manual's examples on the packages in build/deb, in a guest that is then thrown away.
set -uo pipefail
cd "$(dirname "$0")/../.." || exit
. tests/harness/tap.sh

if [[ ${VERBSD_TEST_GUEST:-} == no ]]; then
	tap_skip "the manual's examples" "VERBSD_TEST_GUEST is no"
	tap_finish
fi

# For "Without the packages": what `make install` puts in /usr/local, which the guest would take long
# to build. It comes from the packages' own copy of the source.
build_local() (
	mkdir -p build/deb/local && cd build/deb/local &&
		{ [[ -f Makefile ]] || ../verbsd/configure CFLAGS=-O0; } &&
		make -j"$(nproc)" install DESTDIR="$PWD/root"
)

tap_test "make install fills /usr/local" build_local
cp /var/lib/dpkg/status build/deb/dpkg-status
VM_SYSTEMD=1 VM_TIMEOUT=${VM_TIMEOUT:-3600} tests/guest/rdma-vm "tests/manual/in-guest.sh $tap_count" &&
	exit "$tap_failed"
