#!/bin/bash
# SPDX-License-Identifier: MIT
# The part of inside.sh that tries what is particular to the kernel's connection manager: its node,
# its choice of addresses and devices, and devices that come and go. It needs rxe0 and rxe1, and runs
# among the copies of the programs: connecting.sh DAEMON_ID
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
daemon_id=$1 node=/dev/infiniband/rdma_cm
on_rxe0=192.0.2.1 also_on_rxe0=192.0.2.7 on_rxe1=198.51.100.1 on_rxe2=203.0.113.1

[[ $(findmnt -no FSTYPE /etc) == overlay && -e /job/command ]] ||
	{ echo "connecting.sh is for the guest alone; run.sh boots one" >&2 && exit 2; }

# verbsctl finds the drop-in in a copy of the tree's layout.
for file in client/.libs/verbsctl dropin/.libs/libverbsd-preload.so; do
	install -D "${abs_top_builddir:?}/$file" "$file" || exit
done
export VERBSD_SOCKET=$PWD/connecting/socket

# Each of these runs a command as a tenant, or on the bare device. The limit guards against hanging.
as() {
	timeout --kill-after 10 300 prlimit --memlock=0:0 setpriv --reuid "$1" --regid "$1" \
		--clear-groups client/.libs/verbsctl run -- "${@:2}"
}
with_everything() { as 2011 "$@"; }
with_one_address() { as 2012 "$@"; }
with_rxe1() { as 2013 "$@"; }
with_no_channel() { as 2014 "$@"; }
directly() { timeout --kill-after 10 300 "$@"; }

await() {
	for _ in {1..3000}; do
		"$@" && return
		sleep 0.1
	done
	return 1
}
has_gid() { grep -qs "$2\$" "/sys/class/infiniband/$1"/ports/1/gids/?; }
has_listener() { [[ $(rdma resource show cm_id) == *LISTEN* ]]; }
has_no_identifier() { [[ -z $(rdma resource show cm_id) ]]; }

# serve WAY ADDRESS [OPTION...]
serve() {
	await has_no_identifier
	"$1" sh -c 'echo $$ && exec "$@"' sh rping -s -a "${@:2}" >server.log 2>&1 &
	server=$!
	await has_listener
}
pings() { "$1" rping -c -a "$2" -C 2 -V && wait "$server"; }
kill_from() { kill -KILL "$(head -n 1 "$1")"; }

# fails PATTERN COMMAND...
fails() {
	local output

	! output=$("${@:2}" 2>&1) && echo "$output" && grep -qE "$1" <<<"$output"
}
is_rejected() { fails EVENT_REJECTED directly rping -c -a "$1" -C 1; }

missing_node_is_explained() {
	mv "$node" "$node.away" || return
	fails 'No such device' with_everything rping -c -a "$on_rxe0"
	mv "$node.away" "$node" && ./verbsctl refusals --json | grep 'modprobe rdma_ucm'
}

closed_node_is_explained() {
	local status=0

	chmod 600 "$node" && fails 'verbsctl doctor' with_everything rping -c -a "$on_rxe0" || status=1
	chmod 660 "$node" && ((status == 0))
}

# librdmacm's second try is by way of /dev/char, which would give it the host's node or another errno.
refused_channel_has_its_errno() {
	mkdir -p /dev/char && fails 'channel: Disk quota exceeded' with_no_channel rping -c -a "$on_rxe0"
}

# The host would choose the other address, and its GID has another index than the tenant's 0.
source_is_the_tenants() { serve directly "$on_rxe0" -C 2 && pings with_one_address "$on_rxe0"; }

wildcard_has_only_the_tenants_address() {
	serve with_one_address 0.0.0.0 -C 2 && is_rejected "$on_rxe0" && pings directly "$also_on_rxe0"
}

hidden_device_has_no_address() {
	fails 'rdma_bind_addr: No such device' with_rxe1 rping -s -a "$on_rxe0" &&
		fails 'EVENT_ADDR_ERROR, error -19' with_rxe1 rping -c -a "$on_rxe0"
}

wildcard_has_only_the_tenants_device() {
	serve with_rxe1 0.0.0.0 -C 2 && is_rejected "$on_rxe0" && pings directly "$on_rxe1"
}

killed_client_is_disconnected() {
	serve directly "$on_rxe0" || return
	with_everything sh -c 'echo $$ && exec "$@"' sh rping -c -a "$on_rxe0" -v >client.log 2>&1 &
	await grep -q rdma-ping client.log && kill_from client.log &&
		await grep -q 'DISCONNECT EVENT' server.log && await has_no_identifier
}

listener_hears_a_later_device() {
	serve with_everything 0.0.0.0 -C 2 && ip link add net2 type dummy && ip link set net2 up &&
		ip address add "$on_rxe2/24" dev net2 && rdma link add rxe2 type rxe netdev net2 &&
		chgrp "$daemon_id" /dev/infiniband/* && chmod 660 /dev/infiniband/* &&
		await has_gid rxe2 cb00:7101 && pings directly "$on_rxe2"
}

listener_hears_that_its_device_has_gone() {
	serve with_everything "$on_rxe2" && rdma link delete rxe2 &&
		await grep 'device removal' server.log && await has_no_identifier
}

ip address add "$also_on_rxe0/24" dev net0 && await has_gid rxe0 c000:0207 || exit
chgrp "$daemon_id" /dev/infiniband/* && chmod 660 /dev/infiniband/* || exit
install -d -o "$daemon_id" connecting
printf '%s\n' '[tenant everything]' 'users = 2011' '[tenant address]' 'users = 2012' \
	"gid = $also_on_rxe0" '[tenant device]' 'users = 2013' 'devices = rxe1' \
	'[tenant no-channel]' 'users = 2014' 'max_channels = 0' >connecting.conf
prlimit --memlock=$((256 << 20)) setpriv --reuid "$daemon_id" --regid "$daemon_id" --clear-groups \
	./verbsd --config connecting.conf --runtime-dir "$PWD/connecting" 2>connecting.log &
daemon=$!
until [[ -S $VERBSD_SOCKET ]] || ! kill -0 "$daemon"; do sleep 0.1; done

tap_slow "rdma_cm: a missing node is explained" missing_node_is_explained
tap_slow "rdma_cm: a closed node is explained" closed_node_is_explained
tap_test "rdma_cm: a refused event channel has its errno" refused_channel_has_its_errno
tap_test "rdma_cm: a connection leaves from the tenant's address" source_is_the_tenants
tap_slow "rdma_cm: a wildcard has only the tenant's address" wildcard_has_only_the_tenants_address
tap_slow "rdma_cm: a hidden device has no address" hidden_device_has_no_address
tap_test "rdma_cm: a wildcard has only the tenant's device" wildcard_has_only_the_tenants_device
tap_test "rdma_cm: a killed client's peer is disconnected" killed_client_is_disconnected
tap_slow "rdma_cm: a listener hears a later device" listener_hears_a_later_device
tap_slow "rdma_cm: a listener hears that its device has gone" listener_hears_that_its_device_has_gone

kill "$daemon" && wait "$daemon"
((tap_failed == 0)) || cat connecting.log server.log
if tap_is_full; then ip link delete net2; fi
ip address del "$also_on_rxe0/24" dev net0
tap_finish
