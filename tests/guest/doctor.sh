#!/bin/bash
# SPDX-License-Identifier: MIT
# The part of inside.sh that breaks rxe0's set-up, asks verbsctl doctor, and mends it again.
# It runs among the copies of the programs: doctor.sh DAEMON_ID CLIENT_ID
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
daemon_id=$1 client_id=$2 node=/dev/infiniband/uverbs0

[[ $(findmnt -no FSTYPE /etc) == overlay && -e /job/command ]] ||
	{ echo "doctor.sh is for the guest alone; run.sh boots one" >&2 && exit 2; }

echo "patient:x:$client_id:$client_id::/:/bin/false" >>/etc/passwd
echo "ward:x:2100:patient" >>/etc/group
export VERBSD_SOCKET=$PWD/doctor/socket

# start_daemon MEMLOCK [OPTION OF SETPRIV...]
start_daemon() {
	install -d -o "$daemon_id" doctor
	printf '[tenant ward]\ngroups = ward\nmax_pinned = 16 MiB\n' >doctor.conf
	prlimit --memlock="$1" setpriv --reuid "$daemon_id" --regid "$daemon_id" --clear-groups \
		"${@:2}" ./verbsd --config doctor.conf --runtime-dir "$PWD/doctor" 2>>doctor.log &
	daemon=$!
	until [[ -S $VERBSD_SOCKET ]] || ! kill -0 "$daemon"; do sleep 0.1; done
}

stop_daemon() { kill "$daemon" && wait "$daemon"; }

by_root() { ./verbsctl doctor --user patient; }
by_user() { setpriv --reuid "$client_id" --regid "$client_id" --init-groups ./verbsctl doctor; }
by_old_login() { setpriv --reuid "$client_id" --regid "$client_id" --clear-groups ./verbsctl doctor; }

# finds WHO STATUS PATTERN...: the doctor exits with STATUS, and each pattern matches a line.
finds() {
	local output pattern status

	output=$("$1")
	status=$?
	echo "$output"
	((status == $2)) || return
	for pattern in "${@:3}"; do
		grep -qE "$pattern" <<<"$output" || { echo "no line matches: $pattern" && return 1; }
	done
}

# await COMMAND...: the kernel changes ports and GIDs a moment after their interface.
await() {
	for _ in {1..300}; do
		"$@" 2>/dev/null && return
		sleep 0.1
	done
}
port=/sys/class/infiniband/rxe0/ports/1
has_address() { grep -qs ffff:c000:0201 "$port"/gids/[0-3]; }
lacks_address() { ! has_address; }

tap_test "doctor: no daemon" finds by_user 1 '^ok +modules' '^ok +ports +rxe0' '^ok +gids' \
	'^error +daemon' '^skipped +data'

start_daemon $((16 << 20))
tap_test "doctor: all is well" finds by_root 0 '^ok +nodes' '^ok +memlock' '^ok +landlock' \
	'^ok +tenant +patient gets the tenant ward' '^ok +data .* rxe0' '^0 errors, 0 warnings, 0 not'
tap_test "doctor: no admin rights" finds by_user 0 '^skipped +memlock .*admin rights' '^ok +data'
tap_test "doctor: a login from before the group" finds by_old_login 1 \
	'^warning +groups .* ward, but' 'fix: log out' '^error +tenant +patient is in no tenant'

kind=/sys/class/infiniband/rxe0/node_type
echo "2: switch" >switch && mount --bind switch "$kind"
tap_test "doctor: a kind of device that is not offered" finds by_user 0 \
	'^warning +modules +verbsd does not offer rxe0, .* switch: .* management'
umount "$kind"

chmod 666 "$node" /dev/infiniband/rdma_cm
tap_test "doctor: a node open to everyone" finds by_user 0 \
	'^warning +nodes .*uverbs0 .*open to everyone' '^warning +nodes .*rdma_cm is open to everyone' \
	'fix: .*group rdma-direct'
chmod 600 /dev/infiniband/rdma_cm && chmod 660 "$node"
tap_test "doctor: rdma_cm closed to the daemon" finds by_root 0 \
	'^warning +nodes .*rdma_cm is closed to the daemon' '^ok +data'
chmod 660 /dev/infiniband/rdma_cm
without_rdma_ucm() { unshare --mount sh -c 'mount -t tmpfs none /sys/class/misc && ./verbsctl doctor --user patient'; }
tap_test "doctor: no rdma_ucm" finds without_rdma_ucm 0 '^warning +modules +rdma_ucm is not loaded' \
	'fix: .*modprobe rdma_ucm'
chgrp ward "$node"
tap_test "doctor: a node closed to the daemon" finds by_root 1 \
	'^error +nodes .*root:ward, mode 0660.*closed to the daemon' '^error +data'
tap_test "doctor: a node open to the user" finds by_user 1 '^warning +nodes .*open to patient' \
	'^error +data'
chgrp "$daemon_id" "$node"

ip address del 192.0.2.1/24 dev net0 && await lacks_address
tap_test "doctor: no address" finds by_root 0 '^warning +gids +rxe0 port 1 has no routable' \
	'fix: .*ip address add .* dev net0'
ip address add 192.0.2.1/24 dev net0

ip link set net0 down && await grep -q DOWN "$port/state"
tap_test "doctor: the link is down" finds by_root 1 '^error +ports +rxe0 port 1 is down' \
	'fix: .*ip link set net0 up' '^error +data'
ip link set net0 up && await grep -q ACTIVE "$port/state" && await has_address
stop_daemon

start_daemon 4096
tap_test "doctor: low memlock" finds by_root 1 '^warning +memlock .*ward.*16 MiB.*4 KiB' \
	'^error +data' 'fix: .*LimitMEMLOCK'
stop_daemon

start_daemon 4096 --inh-caps +ipc_lock --ambient-caps +ipc_lock
tap_test "doctor: workers that keep CAP_IPC_LOCK" finds by_root 0 \
	'^warning +memlock .*CAP_IPC_LOCK' '^ok +data'
tap_test "the log says that their pinning has no bound" grep -q 'nothing bounds what' doctor.log
stop_daemon
tap_finish
