#!/bin/bash
# SPDX-License-Identifier: MIT
# The part of inside.sh with two daemons, each with a device of its own on one end of a veth pair.
# The far one is in another network namespace, or the kernel would take a short cut. It runs among
# the copies of the programs: two-hosts.sh DAEMON_ID CLIENT_ID
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
daemon_id=$1 client_id=$2 daemons=()
declare -A addresses=([near]=198.18.0.1 [far]=198.18.0.2)

[[ $(findmnt -no FSTYPE /etc) == overlay && -e /job/command ]] ||
	{ echo "two-hosts.sh is for the guest alone; run.sh boots one" >&2 && exit 2; }

# verbsctl finds the drop-in in a copy of the tree's layout.
for file in client/.libs/verbsctl dropin/.libs/libverbsd-preload.so; do
	install -D "${abs_top_builddir:?}/$file" "$file" || exit
done

# The words that run a command on each host.
# shellcheck disable=SC2034 # The functions use them by name.
near=(env) far=(nsenter --net=/run/netns/far)

# through HOST COMMAND...: as the client there. The limit guards against hanging.
through() {
	local -n host=$1

	VERBSD_SOCKET=$PWD/$1/socket "${host[@]}" timeout --kill-after 10 300 prlimit --memlock=0:0 \
		setpriv --reuid "$client_id" --regid "$client_id" --clear-groups \
		client/.libs/verbsctl run -- "${@:2}"
}

await() {
	for _ in {1..3000}; do
		"$@" && return
		sleep 0.1
	done
	return 1
}

add_device() {
	local -n host=$1

	"${host[@]}" ip -batch - <<-NET &&
		link set lo up
		link set $1 up
		address add ${addresses[$1]}/24 dev $1
	NET
		"${host[@]}" rdma link add "rxe_$1" type rxe netdev "$1"
}

start_daemon() {
	local -n host=$1

	install -d -o "$daemon_id" "$1"
	printf '%s\n' "[tenant $1]" "users = $client_id" "devices = rxe_$1" >"$1.conf"
	"${host[@]}" prlimit --memlock=$((256 << 20)) \
		setpriv --reuid "$daemon_id" --regid "$daemon_id" --clear-groups \
		./verbsd --config "$1.conf" --runtime-dir "$PWD/$1" 2>"$1.log" &
	daemons+=($!)
	until [[ -S $1/socket ]] || ! kill -0 $!; do sleep 0.1; done
}

has_listener() {
	VERBSD_SOCKET=$PWD/$1/socket ./verbsctl metrics | grep -q '^verbsd_.*listeners.* 1$'
}
bytes_at_near() { cat /sys/class/net/near/statistics/rx_bytes; }

# pings SERVER CLIENT: rping checks the data, which crosses once in each direction in each round.
pings() {
	local server before rounds=10 size=4096

	before=$(bytes_at_near)
	through "$1" rping -s -a "${addresses[$1]}" -C "$rounds" -S "$size" -V &
	server=$!
	await has_listener "$1" && through "$2" rping -c -a "${addresses[$1]}" -C "$rounds" -S "$size" -V &&
		wait "$server" && (($(bytes_at_near) - before > rounds * size))
}

ip netns add far && ip link add near type veth peer name far netns far &&
	add_device near && add_device far || exit
chgrp "$daemon_id" /dev/infiniband/* && chmod 660 /dev/infiniband/* || exit
start_daemon near
start_daemon far

tap_test "two daemons: rping from the near one to the far one" pings far near
tap_test "two daemons: rping from the far one to the near one" pings near far

kill "${daemons[@]}" && wait
((tap_failed == 0)) || cat near.log far.log
rdma link delete rxe_near
"${far[@]}" rdma link delete rxe_far
ip link delete near && ip netns delete far
tap_finish
