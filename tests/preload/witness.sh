#!/bin/bash
# SPDX-License-Identifier: MIT
# verbsctl run says so if a job loaded a verbs library and never opened a device, and only then.
# shellcheck disable=SC2317,SC2016 # tap_test calls the functions, and inner shells expand.
set -uo pipefail
(($#)) || exec "${abs_top_builddir:?}/tests/harness/with-daemon" $'[device soft0]\nsoft = full' \
	"$0" inside
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/preload/stock.sh"

verbsctl=$abs_top_builddir/client/verbsctl
alarm='verbsctl: job loaded a verbs library and never opened a device, so * over TCP; *verbs'

# gives STATUS PATTERN ARGUMENT...: the output ends only when the witness has gone too.
gives() {
	local output status=0

	output=$("$verbsctl" run "${@:3}" 2>&1) || status=$?
	echo "status $status: $output"
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $status == "$1" && $output == $2 ]]
}

speaks_before_the_exit() { "$verbsctl" run "$@" ./job load 2>said && grep 'never opened' said; }

is_the_same_process() {
	"$verbsctl" run sh -c 'echo $$' >pid &
	wait $! && [[ $(<pid) == "$!" ]]
}

# The job goes on until its input ends, which is after the launcher and the witness have gone.
spares_a_job_in_the_background() {
	local output go
	mkfifo go ready && exec {go}<>go || return
	output=$("$verbsctl" run bash -c \
		'./job load await <go >ready 2>/dev/null & read -r <ready' 2>&1 {go}>&-)
	exec {go}>&-
	echo "$output"
	[[ -z $output ]]
}

can_run_programs "the witness" || tap_finish
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
cc -D_GNU_SOURCE -o job "$abs_top_srcdir/tests/preload/witnessed.c" &&
	mkdir linked && cc -D_GNU_SOURCE -o linked/job "$abs_top_srcdir/tests/preload/witnessed.c" \
	-Wl,--no-as-needed -libverbs || exit

for mode in '' --soft; do
	flags=(${mode:+"$mode"}) with=${mode:+ with $mode}
	tap_test "a program with no verbs library$with" gives 0 '' "${flags[@]}" ./job
	tap_test "one that opens a device$with" gives 0 '' "${flags[@]}" linked/job load open
	tap_test "one that links the library$with" gives 0 "$alarm" "${flags[@]}" linked/job
	tap_test "one that ends with _exit$with" gives 7 "$alarm" "${flags[@]}" ./job load quit
	tap_test "one that is killed$with" gives 137 "$alarm" "${flags[@]}" ./job load die
	tap_test "the line comes before the exit$with" speaks_before_the_exit "${flags[@]}"
done
tap_test "one that finds no device to its liking" gives 0 "$alarm" ./job load list
tap_test "one that describes the devices" gives 0 '' ./job load describe
tap_test "which excuses no other" gives 0 "$alarm" sh -c './job load describe; ./job load'
tap_test "a script's many programs get one line" gives 3 "$alarm" sh -c './job load; ./job load; exit 3'
tap_test "a launcher whose child opens a device" gives 0 '' linked/job launch ./job load open
tap_test "one whose child has a verbsctl run of its own" \
	gives 0 '' linked/job launch "$verbsctl" run ./job load open
tap_test "one whose child uses libverbsd" \
	gives 0 '' linked/job launch sh -c '"$0" ping --count 1 >/dev/null' "$verbsctl"
tap_test "a job in the background" spares_a_job_in_the_background
tap_test "the program is the process that was started" is_the_same_process
tap_test "it has no child of ours" gives 0 '' ./job childless
tap_finish
