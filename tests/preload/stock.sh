# SPDX-License-Identifier: MIT
# Debian's and conda-forge's RDMA programs, unmodified. The script that sources this defines
# `through`, which runs a command under the drop-in, and works in a scratch directory.
# shellcheck shell=bash

has_stock_programs() {
	command -v ibv_rc_pingpong >/dev/null && command -v ib_send_bw >/dev/null
}

# can_run_programs NAME is true unless the build is sanitized. Then it reports NAME as skipped.
can_run_programs() {
	local drop_in=${abs_top_builddir:?}/dropin/.libs/libverbsd-preload.so

	[[ $(nm -Du "$drop_in") == *__[at]san_init* ]] || return 0
	tap_skip "$1" "a sanitized drop-in gives them a heap at the addresses of the worker's own"
	return 1
}

# uses_port PORT [STATE]. Neither this nor pause starts a process, which is dear in the guest.
uses_port() {
	local table pattern
	printf -v pattern ': [0-9A-F]+:%04X [0-9A-F:]+ %s' "$1" "${2:-}"
	for table in /proc/net/tcp*; do
		[[ $(<"$table") =~ $pattern ]] && return
	done
}

pause() {
	[[ -p silence ]] || mkfifo silence
	read -rt 0.1 <>silence
}

# Below the range from which the kernel picks, so that nobody takes it meanwhile.
free_port() {
	local port
	while port=$((20000 + RANDOM % 10000)) && uses_port "$port"; do :; done
	echo "$port"
}

# pair SERVER CLIENT PATTERN COMMAND...: both ends succeed, and the client prints the pattern.
# SERVER and CLIENT are `through`, or another way to run a command.
pair() {
	local port server status=0 listening=0A
	port=$(free_port)

	"$1" timeout 600 "${@:4}" -p "$port" >"$port.server" 2>&1 &
	server=$!
	until uses_port "$port" $listening || ! kill -0 $server 2>/dev/null; do pause; done
	kill -0 $server && "$2" timeout 600 "${@:4}" -p "$port" 127.0.0.1 >"$port.client" 2>&1 ||
		status=1
	wait $server || status=1

	cat "$port".*
	# A failed data check does not change the status.
	((status == 0)) && grep -qE "$3" "$port.client" && ! grep -qE 'invalid data|^verbsd:' "$port".*
}

# pingpong SERVER CLIENT DEVICE GID_INDEX KIND OPTION...
pingpong() {
	pair "$1" "$2" '^50 iters in ' "ibv_$5_pingpong" -d "$3" -g "$4" -n 50 -c "${@:6}"
}

# perftest SERVER CLIENT DEVICE GID_INDEX NAME OPTION...
# Its times are "inf" if a busy machine has spoilt its measurement of the clock.
perftest() {
	pair "$1" "$2" '^ *4096 +50 +([0-9.]+|inf) ' "ib_$5" -d "$3" -x "$4" -n 50 -s 4096 -F "${@:6}"
}

# prints PATTERN COMMAND...
prints() {
	local output
	output=$(through "${@:2}" 2>&1) && echo "$output" &&
		[[ $output =~ $1 && $output != *verbsd:* ]]
}

# test_stock_programs DEVICE GID_INDEX. The caller adds the pingpongs that poll.
test_stock_programs() {
	local name ends=(through through "$1" "$2")

	tap_test "ibv_devices lists $1" prints "$1[[:space:]]+[0-9a-f]{16}" ibv_devices
	tap_test "ibv_devinfo -v describes $1" \
		prints "hca_id:.$1.*max_mw:[[:space:]]+[1-9].*max_mcast_grp:[[:space:]]+[1-9].*PORT_ACTIVE.*RoCE v2" ibv_devinfo -v -d "$1"
	for name in rc uc ud srq; do
		tap_test "ibv_${name}_pingpong on $1, with events" pingpong "${ends[@]}" $name -e
	done
	for name in {send,write,read}_{bw,lat}; do
		tap_test "ib_$name on $1" perftest "${ends[@]}" "$name"
	done
}

# test_shared_memory DEVICE GID_INDEX SCRIPT, which is shared_memory.py.
test_shared_memory() {
	local kind

	for kind in posix sysv; do
		if /usr/bin/python3 -Ic 'import pyverbs' 2>/dev/null; then
			tap_test "pyverbs registers $kind shared memory on $1" prints 'sees it' "$3" "$1" "$2" $kind
		else
			tap_skip "pyverbs registers $kind shared memory on $1" "python3-pyverbs is not installed"
		fi
	done
}

# test_conda_programs PREFIX DEVICE GID_INDEX
test_conda_programs() {
	tap_test "conda-forge's ibv_devinfo -v describes $2" \
		prints "hca_id:.$2.*PORT_ACTIVE.*RoCE v2" "$1/bin/ibv_devinfo" -v -d "$2"
	tap_test "conda-forge's ibv_rc_pingpong -c on $2" \
		pair through through '^50 iters in ' "$1/bin/ibv_rc_pingpong" -d "$2" -g "$3" -n 50 -c
}

# test_pyverbs DEVICE GID_INDEX RUNNER: counts the runner's results as this script's own.
test_pyverbs() {
	local line status=0

	if [[ ! -e /usr/share/doc/rdma-core/tests/args_parser.py ]]; then
		tap_skip "pyverbs on $1" "python3-pyverbs is not installed with its examples"
		return
	fi
	through timeout 600 "$3" "$1" "$2" >pyverbs.tap 2>pyverbs.log || status=$?
	while IFS= read -r line; do
		if [[ $line =~ ^(ok|not\ ok)\ [0-9]+(.*) ]]; then
			echo "${BASH_REMATCH[1]} $((++tap_count))${BASH_REMATCH[2]}"
		elif [[ $line != 1..* ]]; then
			echo "$line"
		fi
	done <pyverbs.tap
	((status == 0)) || sed 's/^/# /' pyverbs.log
	tap_test "pyverbs on $1 ends with 0" test "$status" -eq 0
}
