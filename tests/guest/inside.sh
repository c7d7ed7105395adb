#!/bin/bash
# SPDX-License-Identifier: MIT
# What runs in the guest, as root, with rxe0. Each part prints TAP of its own.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/examples/expected.sh"
. "$abs_top_srcdir/tests/guest/setup.sh"
for name in $(list_examples); do install "$build/doc/examples/$name" . || exit; done

client_has_nothing() {
	[[ -c /dev/infiniband/uverbs0 && $(as_client bash -c 'ulimit -l') == 0 ]] &&
		as_client bash -c '[[ ! -r /dev/infiniband/uverbs0 && ! -w /dev/infiniband/uverbs0 ]]' &&
		as_client bash -c '[[ -c /dev/infiniband/rdma_cm && ! -w /dev/infiniband/rdma_cm ]]'
}

lists_rxe0() {
	local listing
	listing=$(as_client ./verbsctl devices) && echo "$listing" &&
		[[ $listing == *rxe0* && $listing == *192.0.2.1* && $listing == *emulated* ]]
}

add_rxe1() {
	ip link add net1 type dummy && ip link set net1 up &&
		ip address add 198.51.100.1/24 dev net1 && rdma link add rxe1 type rxe netdev net1
}

# Three cases at a time keep both CPUs busy.
run_conformance() {
	# These try the library and the worker more than the device.
	local left_out='allocators|bad-binds|freeing|lifetime|polling|posting|quotas|requests|staging|threads|windows'

	if tap_has_time_for "conformance: $left_out"; then left_out=; fi
	# shellcheck disable=SC2016 # The inner shell expands them.
	./conformance --cases | grep -Evx "$left_out" | xargs -P3 -n1 sh -c '
		CK_RUN_CASE=$0 ./conformance rxe0 >"$0.tap" 2>&1
		status=$?
		flock . sed "s/ - the daemon/ - $0: the daemon/" "$0.tap"
		exit $status'
}

kernel_holds_nothing() {
	local held
	held=$(rdma resource show) && echo "$held" && [[ $held == "$held_at_first" ]]
}

kernel_is_sound() {
	dmesg >kernel.log && ! grep -E -A20 'BUG:|WARNING:.*(rxe|infiniband)|Oops' kernel.log
}

held_at_first=$(rdma resource show)
start_daemon
start_opener
tap_test "the client has no device access and no locked memory" client_has_nothing
for name in $(list_examples); do
	tap_test "$name on rxe0, as that client" example_works "$name" emulated as_client "./$name" rxe0
done
tap_test "verbsctl devices lists rxe0" lists_rxe0
tap_test "verbsctl ping moves data over rxe0" as_client ./verbsctl ping --device rxe0 --count 20
"$build/tests/guest/interop" "$build/tests/guest/plain-peer" "$client_id" || tap_failed=1
"$build/tests/guest/stock-cm" || tap_failed=1
"$abs_top_srcdir/tests/guest/drop-in.sh" "$client_id" || tap_failed=1
"$abs_top_srcdir/tests/guest/exact.sh" "$client_id" || tap_failed=1

kill "$daemon" "$opener"
wait "$daemon"
status=$?
((tap_failed == 0 && status == 0)) || cat verbsd.log
tap_test "the unprivileged daemon exits with 0" test "$status" -eq 0

run_conformance || tap_failed=1
if tap_has_time_for "verbsctl selftest on rxe0"; then
	"$abs_top_srcdir/tests/guest/selftest.sh" || tap_failed=1
fi
# Soft-RoCE takes no dma-buf, but the guest can make one, which the host may be unable to.
CK_RUN_CASE=real-dmabufs ./conformance soft0 || tap_failed=1
if tap_has_time_for "dma-bufs through the drop-in, and under a provider's copy"; then
	CK_RUN_CASE=dmabuf "$build/tests/preload/verbs" || tap_failed=1
	CK_RUN_CASE=touched "$build/tests/system/events/events" || tap_failed=1
fi
"$build/tests/system/held/held" rxe0 || tap_failed=1
"$build/tests/system/confine/cgroups" || tap_failed=1
CK_RUN_CASE=locked "$build/tests/system/confine/bounds" || tap_failed=1
tap_test "a second device is added" add_rxe1
"$build/tests/guest/tenants" || tap_failed=1
"$build/tests/guest/managers" || tap_failed=1
"$abs_top_srcdir/tests/guest/connecting.sh" "$daemon_id" || tap_failed=1
"$abs_top_srcdir/tests/guest/two-hosts.sh" "$daemon_id" "$client_id" || tap_failed=1
rdma link delete rxe1 && ip link delete net1
"$abs_top_srcdir/tests/guest/doctor.sh" "$daemon_id" "$client_id" || tap_failed=1
"$abs_top_srcdir/tests/guest/provisions.sh" "$daemon_id" || tap_failed=1
if tap_has_time_for "10,000 connections with programs killed at random"; then
	"$build/tests/system/churn/churn" rxe0 || tap_failed=1
fi
tap_test "the kernel holds no more than at first" kernel_holds_nothing

ip link add net1 type dummy && rdma link add rxe1 type rxe netdev net1 &&
	"$build/tests/system/confine/devices" || tap_failed=1
rdma link delete rxe1
"$build/tests/system/confine/workers" rxe0 || tap_failed=1
# Last, since it deletes rxe0 and adds it again.
"$build/tests/system/faults/faults" rxe0 net0 || tap_failed=1
tap_test "the kernel reports no fault" kernel_is_sound
tap_finish
