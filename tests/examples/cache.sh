#!/bin/bash
# SPDX-License-Identifier: MIT
# The cache example's server is killed and restarted under a reader: cache.sh [DEVICE]
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
build=${abs_top_builddir:?} device=${1:-soft0}

if [[ ${2:-} != inside ]]; then
	printf -v config '[device soft0]\nsoft = full\n[tenant own]\nusers = %s\ndevices = %s' "$UID" "$device"
	exec "$build/tests/harness/with-daemon" "$config" "$0" "$device" inside
fi

work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT || exit

lines() { wc -l <"$work/$1"; }

# await FILE COUNT PID waits until the process has written that many lines.
await() {
	local deadline=$((SECONDS + 120))
	until (($(lines "$1") >= $2)); do
		kill -0 "$3" && ((SECONDS < deadline)) || return
		sleep 0.02
	done
}

start_server() {
	"$build/doc/examples/cache-server" "$work/socket" >>"$work/server" &
	server=$!
	await server "$1" "$server"
}

# The pass that is under way began too early to count.
whole_pass() { await reader $(($(lines reader) + 2)) "$reader"; }

reads_through_restarts() {
	local run status=0

	touch "$work"/{server,reader}
	start_server 1 || return
	"$build/doc/examples/cache-reader" "$work/socket" alice >>"$work/reader" &
	reader=$!
	for run in 2 3; do
		whole_pass && kill -KILL "$server" && ! wait "$server" && whole_pass &&
			start_server "$run" || status=1
	done
	whole_pass || status=1
	kill "$server" "$reader"
	wait
	return "$status"
}

computed_once() {
	local place
	place=$(sed -n 's/^run 1: computed //p' "$work/server")
	[[ $place ]] && printf 'run %s %s\n' '1: computed' "$place" '2: found' "$place" '3: found' "$place" |
		diff -u - "$work/server"
}

apply() {
	sed '1a "tenant": "own",' "$abs_top_srcdir/doc/examples/cache.json" |
		"$build/client/verbsctl" provision apply -
}

tap_test "the cache's document applies" apply
VERBSD_SOCKET=${VERBSD_SOCKET%/*}/provisions/cache/socket
tap_test "the reader goes on while the server is killed and restarted on $device" reads_through_restarts
tap_test "each server finds the same values, address and key" computed_once
tap_finish
