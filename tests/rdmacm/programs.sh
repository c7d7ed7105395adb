# SPDX-License-Identifier: MIT
# Real programs that connect with librdmacm. doc/compatibility.md lists them, and ./dev test installs
# them. The script that sources this works in a scratch directory, and sets `device` and `host`,
# which is the device's address. It defines these:
#
#   through COMMAND...      runs a command under the drop-in
#   has_listener            whether anything listens through the connection manager
#
# shellcheck shell=bash disable=SC2154,SC2317,SC2016 # tap_test calls the functions.

. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/conda.sh"
. "$abs_top_srcdir/tests/preload/stock.sh"

valkey=$(realpath -m "$abs_top_srcdir/build/valkey")
newer=$(realpath -m "$conda")
ucx=$(realpath -m "$abs_top_srcdir/build/openmpi")
rspreload=$(compgen -G '/usr/lib/*/rsocket/librspreload.so' || echo /usr/lib/rsocket/librspreload.so)

# A guard against hanging, which an emulated CPU under load must not reach.
limited=(timeout --kill-after 10 "${VERBSD_TEST_PATIENCE:-600}")

# A row has a name for the function run_NAME, whether the ordinary run has it, a file that it needs,
# and a title.
programs=(
	"rping         quick /usr/bin/rping            rping"
	"rping_conda   quick $newer/bin/rping          conda-forge's rping, with QPs of its own"
	"udaddy        quick /usr/bin/udaddy           udaddy"
	"rstream       quick /usr/bin/rstream          rstream"
	"perftest      quick /usr/bin/ib_write_bw      ib_write_bw -R"
	"libfabric_msg quick /usr/bin/fi_pingpong      fi_pingpong with msg endpoints"
	"libfabric_rdm quick /usr/bin/fi_pingpong      fi_pingpong with rdm through ofi_rxm"
	"fio           quick /usr/bin/fio              fio's rdma engine"
	"qperf         slow  /usr/bin/qperf            qperf"
	"valkey        slow  $valkey/bin/valkey-server Valkey's benchmark"
	"ucmatose      slow  /usr/bin/ucmatose         ucmatose"
	"cmtime        slow  /usr/bin/cmtime           cmtime"
	"rdma_client   slow  /usr/bin/rdma_client      rdma_client"
	"rcopy         slow  /usr/bin/rcopy            rcopy"
	"riostream     slow  /usr/bin/riostream        riostream"
	"rspreload     slow  $rspreload                a TCP program under librspreload"
	"ucx           slow  $ucx/share/ucx/examples   conda-forge's UCX, from client to server"
)

# run_NAME runs a program's two ends. `server_way` and `client_way` name `through`, or another way
# to run a command, and `port` is free.

# serve READY COMMAND... starts the server, and returns when the command READY succeeds.
serve() {
	"$server_way" sh -c 'echo $$ >"$0" && exec "$@"' "$port.pid" "${limited[@]}" "${@:2}" \
		>"$port.server" 2>&1 &
	server=$!
	until "$1"; do
		kill -0 "$server" 2>/dev/null || return
		pause
	done
	true
}

# For a program that first meets its peer over TCP.
has_tcp_listener() { uses_port "$port" 0A; }

# ask PATTERN COMMAND...: the client succeeds, and prints the pattern.
ask() {
	"$client_way" "${limited[@]}" "${@:2}" >"$port.client" 2>&1 && grep -qE "$1" "$port.client"
}

server_succeeds() { wait "$server"; }

# For a server that would go on, or whose client has failed.
stop_server() {
	if jobs -pr | grep -qx "$server"; then kill "$(<"$port.pid")"; fi
	wait "$server" 2>/dev/null
	true
}

run_rping() {
	local rping=("${1:-rping}" -a "$host" -p "$port" -C 10 -V "${@:2}")

	serve has_listener "${rping[@]}" -s && ask 'rdma-ping-9:' "${rping[@]}" -c -v && server_succeeds
}

run_rping_conda() { run_rping "$newer/bin/rping" -q; }

run_udaddy() {
	serve has_listener udaddy -b "$host" -P "$port" &&
		ask 'return status 0' udaddy -s "$host" -P "$port" && server_succeeds
}

run_rstream() {
	local rstream=("${1:-rstream}" -p "$port" -S 4096 -C 20 -I 2 -T v)

	serve has_listener "${rstream[@]}" -b "$host" &&
		ask '^custom +4k +20 +2 ' "${rstream[@]}" -s "$host" && server_succeeds
}

run_riostream() { run_rstream riostream; }

run_perftest() {
	local perftest=(ib_write_bw -R -d "$device" -n 100 -F -p "$port")

	serve has_listener "${perftest[@]}" && ask '^ *65536 +100 ' "${perftest[@]}" "$host" &&
		server_succeeds
}

run_libfabric() {
	local pingpong=(fi_pingpong -d "$device" -I 20 -S 4096 -c "$@")

	serve has_tcp_listener "${pingpong[@]}" -B "$port" &&
		ask '^4k +20 +=20 ' "${pingpong[@]}" -P "$port" "$host" && server_succeeds
}

run_libfabric_msg() { run_libfabric -p verbs -e msg; }

# By default it makes a CQ for 1,024 peers, which is larger than Soft-RoCE allows.
run_libfabric_rdm() {
	[[ $device != rxe* ]] || local -x FI_UNIVERSE_SIZE=16
	run_libfabric -p 'verbs;ofi_rxm' -e rdm
}

run_fio() {
	local fio=(fio --name=rdma --ioengine=rdma --port="$port" --bs=64k --size=1m --iodepth=2)

	serve has_listener "${fio[@]}" --rw=read &&
		ask 'WRITE: .*io=1024KiB' "${fio[@]}" --rw=write --hostname="$host" --verb=write &&
		server_succeeds
}

# Its server makes a child for each test.
try_qperf() {
	serve has_tcp_listener qperf -lp "$port" &&
		ask '^rc_rdma_read_lat:' qperf -lp "$port" -cm1 -t 1 -to 600 "$host" \
			rc_bw rc_lat rc_rdma_write_bw rc_rdma_read_lat quit &&
		(($(grep -cE '^ +(bw|latency) += +[0-9]' "$port.client") == 4))
}

# The server tells the client its port before it listens there, so a client can come too early.
run_qperf() {
	for _ in 1 2; do
		try_qperf && return
		grep 'Event rejected' "$port.client" && stop_server && port=$(free_port) || return
	done
	try_qperf
}

# The server has no TCP port. The counter shows that each request arrived once.
run_valkey() {
	local to=(--rdma -h "$host" -p "$port")

	serve has_listener "$valkey/bin/valkey-server" --port 0 --rdma-bind "$host" --rdma-port "$port" \
		--protected-mode no --save '' &&
		ask '^"GET",' "$valkey/bin/valkey-benchmark" "${to[@]}" -c 4 -n 1000 -d 4096 --csv \
			-t set,get,incr && cat "$port.client" &&
		ask '^1000$' "$valkey/bin/valkey-cli" "${to[@]}" get counter:__rand_int__
}

# -m migrates the identifiers to another channel.
run_ucmatose() {
	local ucmatose=(ucmatose -p "$port" -c 4 -t 32 -m)

	serve has_listener "${ucmatose[@]}" -b "$host" &&
		ask 'return status 0' "${ucmatose[@]}" -s "$host" && server_succeeds
}

run_cmtime() {
	serve has_listener cmtime -b "$host" -p "$port" -c 20 &&
		ask '^destroy +: ' cmtime -s "$host" -p "$port" -c 20 && ! grep -i 'error\|fail' "$port.client"
}

# It is in no row, since its sender waits for no completion, and so loses datagrams on bare rxe0.
has_joined() { grep -qs 'joined dgid' "$port.server"; }
run_mckey() {
	local mckey=(stdbuf -oL mckey -m 239.1.2.3 -b "$host" -C 10)

	serve has_joined "${mckey[@]}" && ask 'return status 0' "${mckey[@]}" -s && server_succeeds
}

run_rdma_client() {
	serve has_listener rdma_server -s "$host" -p "$port" &&
		ask 'end 0' rdma_client -s "$host" -p "$port" && server_succeeds
}

run_rcopy() {
	head -c 3000000 /dev/urandom >"$port.sent" && serve has_listener rcopy -p "$port" &&
		ask '^3000000 bytes' rcopy "$port.sent" "$host:$PWD/$port.copy" -p "$port" &&
		cmp "$port.sent" "$port.copy"
}

# The server listens through the connection manager, so its socket has become an rsocket.
run_rspreload() {
	local pingpong=(sh -c 'LD_PRELOAD="$0 ${LD_PRELOAD:-}" exec ibv_rc_pingpong "$@"' "$rspreload"
		-d "$device" -g 1 -n 10 -p "$port")

	serve has_listener "${pingpong[@]}" && ask '^10 iters in ' "${pingpong[@]}" "$host" && server_succeeds
}

# UCX's own example, which connects by address. Its server would fall back to TCP without the setting.
run_ucx() {
	local -x UCX_SOCKADDR_TLS_PRIORITY=rdmacm UCX_TLS=rc,ud UCX_NET_DEVICES=$device:1

	[[ -e ucx ]] || cc -o ucx "$ucx/share/ucx/examples/ucp_client_server.c" -isystem "$ucx/include" \
		-L"$ucx/lib" -Wl,-rpath,"$ucx/lib" -lucp -lucs || return
	serve has_listener ./ucx -p "$port" -c tag && ask 'received FIN' ./ucx -a "$host" -p "$port" -c tag
}

# is_served NAME SERVER_WAY CLIENT_WAY: the program works, and nothing complains.
is_served() {
	local server_way=$2 client_way=$3 port server='' status=0

	port=$(free_port)
	# An earlier test may have had that port, and left files of another user's.
	rm -f "$port".*
	"run_$1" || status=1
	[[ -z $server ]] || stop_server
	tail -n 40 "$port".{server,client}
	# UCX's example may warn of its callbacks as it ends, on the bare device too.
	((status == 0)) && ! grep -hv 'callbacks were not removed' "$port".{server,client} |
		grep -E 'verbs(d|ctl):|UCX +(ERROR|WARN)'
}

# for_each_program COMMAND WHERE runs COMMAND NAME TITLE for each program that is to be tested
# WHERE, and reports the others as skipped. VERBSD_TEST_PROGRAMS can list the names of some.
for_each_program() {
	local row name speed file title

	for row in "${programs[@]}"; do
		read -r name speed file title <<<"$row"
		[[ " ${VERBSD_TEST_PROGRAMS:-$name} " == *" $name "* ]] || continue
		[[ $speed == quick ]] || tap_has_time_for "$title $2" || continue
		if [[ -e $file ]]; then
			"$1" "$name" "$title"
		else
			tap_skip "$title $2" "there is no $file; ./dev test installs it, given apt and micromamba"
		fi
	done
}

# run_suite TITLE COMMAND... counts the results of tests/rdmacm/rdmacm as this script's own.
run_suite() {
	local line status=0

	"${@:2}" >suite.tap 2>suite.log || status=$?
	while IFS= read -r line; do
		if [[ $line =~ ^(ok|not\ ok)\ [0-9]+\ -\ (.*) ]]; then
			echo "${BASH_REMATCH[1]} $((++tap_count)) - $1: ${BASH_REMATCH[2]}"
		elif [[ $line != 1..* ]]; then
			echo "$line"
		fi
	done <suite.tap
	tap_test "$1: it ends with 0, and prints nothing" is_quiet_success "$status"
}

is_quiet_success() { ! grep . suite.log && (($1 == 0)); }
