#!/bin/bash
# SPDX-License-Identifier: MIT
# What guest.sh runs in the guest. Everything runs on bare rxe0, as a control, and through verbsd as
# a user with no device access and no locked memory. Each program also runs with one end of each kind.
# shellcheck disable=SC2317 # The tests call the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/rdmacm/programs.sh"
. "$abs_top_srcdir/tests/guest/setup.sh"
device=rxe0 host=192.0.2.1 host6=2001:db8::1

# With fixed addresses, a program's memory would lie where its worker's does. Workers undo setarch, so
# the programs keep the fixed addresses that an emulated CPU runs fastest.
echo 2 >/proc/sys/kernel/randomize_va_space
through() { as_client setarch -R "$bin/client/.libs/verbsctl" run -- "$@"; }
directly() {
	prlimit --memlock=unlimited setpriv --reuid "$daemon_id" --regid "$daemon_id" --clear-groups \
		setarch -R "$@"
}
# Each look starts a process, which takes the CPU from the server.
has_listener() { read -rt 1 <>silence; [[ $(rdma resource show cm_id) == *LISTEN* ]]; }

test_program() {
	SECONDS=0
	tap_test "$2 on bare rxe0" is_served "$1" directly directly
	tap_test "$2 on rxe0" is_served "$1" through through
	tap_test "$2 on rxe0, with a direct client" is_served "$1" through directly
	tap_test "$2 on rxe0, with a direct server" is_served "$1" directly through
	echo "# $SECONDS s"
}

# verbsctl finds the drop-in in a copy of the tree's layout.
for file in client/.libs/verbsctl dropin/.libs/libverbsd-preload.so tests/rdmacm/rdmacm; do
	install -D "$build/$file" "$file" || exit
done
ip address add "$host6/64" dev net0 nodad || exit
until grep -qs ^2001:0db8 /sys/class/infiniband/rxe0/ports/1/gids/?; do pause; done
start_daemon
start_opener
export HOME=/tmp

mkdir -m 1777 work && cd work && mkfifo silence || exit
if [[ " ${VERBSD_TEST_PROGRAMS:-suite} " == *" suite "* ]]; then
	run_suite "bare rxe0" directly "$bin/tests/rdmacm/rdmacm" "$host" "$host6"
	run_suite rxe0 through "$bin/tests/rdmacm/rdmacm" "$host" "$host6"
fi
for_each_program test_program "on rxe0"

kill "$daemon" "$opener"
wait "$daemon"
status=$?
((tap_failed == 0 && status == 0)) || cat "$bin/verbsd.log"
tap_test "the daemon exits with 0" test "$status" -eq 0
tap_finish
