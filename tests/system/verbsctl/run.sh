#!/bin/bash
# SPDX-License-Identifier: MIT
# verbsctl run, as a way to start programs. The drop-in has tests of its own.
# shellcheck disable=SC2317,SC2016 # tap_test calls the functions, and inner shells expand.
set -uo pipefail
verbsctl=${abs_top_builddir:?}/client/verbsctl
(($#)) || exec "$abs_top_builddir/tests/harness/with-daemon" '[device soft7]
soft = full' "$0" inside
. "${abs_top_srcdir:?}/tests/harness/tap.sh"

work=$(mktemp -d /tmp/verbsd-run.XXXXXX) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
mkdir tmp
# A sanitized drop-in brings its runtime into shells that have none.
export TMPDIR=$work/tmp ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0

# gives STATUS PATTERN ARGUMENT...: what `verbsctl run` returns and prints. It leaves no file.
gives() {
	local output status=0

	output=$("$verbsctl" run "${@:3}" 2>&1) || status=$?
	echo "status $status: $output" && ls -A tmp
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $status == "$1" && $output == $2 && -z $(ls -A tmp) ]]
}

# start SCRIPT ARGUMENT... leaves `verbsctl run` in $pid, in a process group of its own, with its
# output on $out. It returns the script's first line in $REPLY.
start() {
	exec {out}< <(exec setsid env --default-signal "$verbsctl" run "${@:2}" bash -c "$1")
	pid=$!
	read -r -u "$out"
}

# Bash may put a trap off until the command that it is in has ended.
mkfifo silence
await='echo ready; while :; do read -rt 0.05 <>silence; done'

passes_signal() {
	start "trap 'exit 42' $1; $await" "${@:2}"
	kill "-$1" "$pid"
	wait "$pid"
	(($? == 42)) && [[ -z $(ls -A tmp) ]]
}

# An exit status of 128 and more would look the same to a shell.
dies_as_the_program_did() {
	perl -e 'system @ARGV; exit(($? & 127) != 10)' "$verbsctl" run "$@" sh -c 'kill -USR1 $$'
}

daemon_outlives_a_signal_to_the_group() {
	start "trap '\"$verbsctl\" ping --count 1; exit' INT; $await" --soft
	kill -INT -- "-$pid"
	cat <&"$out" && wait "$pid"
}

# The output ends only when the program and the keeper have both gone.
sigkill_leaves_nothing() {
	start "$await" --soft
	[[ -n $(ls -A tmp) ]] && kill -KILL "$pid" && cat <&"$out" && [[ -z $(ls -A tmp) ]]
}

# For a script under --soft: only the private daemon has its directory as its last argument.
find_daemon='daemon=$(pgrep -f -- "--runtime-dir ${VERBSD_SOCKET%/*}\$")'

daemon_has_gone_at_the_end() {
	local daemon
	daemon=$("$verbsctl" run --soft bash -c "$find_daemon; echo \$daemon")
	[[ $daemon && ! -e /proc/$daemon ]]
}

for mode in '' --soft; do
	flags=(${mode:+"$mode"}) with=${mode:+ with $mode}
	tap_test "arguments$with" gives 0 '<a b><><--><--help><*>' \
		"${flags[@]}" -- printf '<%s>' 'a b' '' -- --help '*'
	tap_test "flags end at the program$with" gives 0 '--soft --json' "${flags[@]}" echo --soft --json
	tap_test "standard input$with" gives 0 words "${flags[@]}" cat <<<words
	tap_test "the exit status$with" gives 7 '' "${flags[@]}" sh -c 'exit 7'
	tap_test "death by a signal$with" dies_as_the_program_did "${flags[@]}"
	for signal in TERM INT HUP USR1; do
		tap_test "SIG$signal$with" passes_signal "$signal" "${flags[@]}"
	done
	tap_test "no descriptor is added$with" gives 0 "$(ls /proc/self/fd)" "${flags[@]}" ls /proc/self/fd
	tap_test "no signal is blocked$with" gives 0 "$(grep SigBlk /proc/self/status)" \
		"${flags[@]}" grep SigBlk /proc/self/status
done
POSIXLY_CORRECT=1 tap_test "the environment" gives 0 1 printenv POSIXLY_CORRECT
LD_PRELOAD=libdl.so.2 tap_test "what was preloaded" gives 0 'libdl.so.2:/*/libverbsd-preload.so' \
	printenv LD_PRELOAD
ln -s "$VERBSD_SOCKET" near
VERBSD_SOCKET=near tap_test "a relative socket" gives 0 '*soft7*' sh -c "cd / && '$verbsctl' devices"

tap_test "children share the private daemon" gives 0 '*"id": 2,*' --soft bash -c "
	'$verbsctl' whoami
	exec 3< <(exec '$verbsctl' ping --listen --bind 127.0.0.1 --port 0 2>&1) && read -r <&3
	'$verbsctl' sessions --json; kill \$!"
tap_test "the private daemon has gone at the end" daemon_has_gone_at_the_end
tap_test "it outlives a signal to the process group" daemon_outlives_a_signal_to_the_group
tap_test "SIGKILL leaves nothing" sigkill_leaves_nothing
tap_test "its death is reported" gives 3 '*private daemon died: Killed*' --soft bash -c \
	"$find_daemon; kill -KILL \$daemon; exit 3"

printf '[tenant few]\nusers = %s\nmax_qps = 0\n' "$EUID" >few.conf
printf '[tenant few]\nmax_qsp = 1\n' >bad.conf
tap_test "--config" gives 1 '*max_qps = 0*' --soft --config few.conf "$verbsctl" ping
tap_test "a bad --config" gives 1 '*bad.conf:2*' --soft --config bad.conf true
tap_test "--config without --soft" gives 2 '*add --soft*' --config few.conf true
tap_test "no program" gives 2 '*give the program*' --soft --
tap_test "--json" gives 2 '*leave out --json*' --json true
VERBSD_SOCKET=none tap_test "no daemon" gives 1 '*add --soft*' true
longest=$work/$(printf '%0*d' $((64 - ${#work} - 1)) 0)
mkdir "$longest" "${longest}0"
TMPDIR=$longest tap_test "the longest TMPDIR" gives 0 '*soft0*' --soft "$verbsctl" devices
TMPDIR=${longest}0 tap_test "a longer TMPDIR" gives 1 '*at most 64 bytes' --soft true

echo 'echo plain' >plain && echo '#!/no/such/shell' >orphan && chmod +x plain orphan
tap_test "a missing program" gives 127 '*no program "no-such-program" on PATH*' --soft no-such-program
tap_test "a missing path" gives 127 '*./none: No such file*' --soft ./none
tap_test "a file that is no program" gives 126 '*Permission denied' --soft ./few.conf
tap_test "a directory" gives 126 '*Is a directory' --soft ./tmp
tap_test "a script with no first line" gives 0 plain ./plain
tap_test "a missing interpreter" gives 126 '*/no/such/shell, the interpreter of ./orphan*' ./orphan

# Byte 18 of an ELF file is its machine, and 2 is SPARC.
cp /bin/true foreign && printf '\2' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
tap_test "a program for another processor" gives 126 '*another kind of processor*' ./foreign

if cc -static -xc -o static - <<<'int main(void) { return 0; }' 2>/dev/null; then
	echo "#! $work/static" >script && chmod +x script
	tap_test "a static program" gives 126 '*./static is statically linked*' --soft ./static
	tap_test "a static interpreter" gives 126 '*/static is statically linked*' ./script
	tap_test "a static program behind env" gives 0 '' env ./static
else
	tap_skip "static programs" "cc cannot link statically"
fi

cp "$(command -v id)" setuid && cp setuid setgid
if chown 65534:65534 setuid setgid 2>/dev/null && chmod u+s setuid && chmod g+s setgid &&
	[[ $(./setuid -u) == 65534 ]]; then
	tap_test "a set-uid program" gives 126 '*./setuid is set-uid*' --soft ./setuid
	tap_test "a set-gid program" gives 126 '*./setgid is set-gid*' --soft ./setgid
else
	tap_skip "set-uid programs" "making one needs root, and a mount that allows them"
fi
tap_finish
