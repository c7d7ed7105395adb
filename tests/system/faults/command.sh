#!/bin/bash
# SPDX-License-Identifier: MIT
# verbsctl fault, against a private daemon.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
verbsctl=${abs_top_builddir:?}/client/verbsctl
if (($# == 0)); then
	printf -v config '[device soft0]\nsoft = full\n[tenant blue]\nusers = %s\n' "$EUID"
	exec "$abs_top_builddir/tests/harness/with-daemon" "$config" "$0" inside
fi
. "${abs_top_srcdir:?}/tests/harness/tap.sh"

# says STATUS PATTERN ARGUMENT...: the output has each run of blanks and newlines made one blank.
says() {
	local output status
	output=$("$verbsctl" "${@:3}" 2>&1)
	status=$?
	output=$(tr -s ' \n' ' ' <<<"$output")
	echo "status $status: $output"
	# shellcheck disable=SC2053 # It is a pattern.
	[[ $status == "$1" && $output == *$2* ]]
}

# breaks_ping PATTERN REMEDY FAULT...
breaks_ping() {
	says 0 'is in force' fault "${@:3}" && says 1 "$1" ping --device soft0 --count 2 &&
		says 0 'Cleared ? fault' fault "$2" && says 0 '' ping --device soft0 --count 2
}

lists_everything() {
	says 0 '{ "id": ? }' fault delay 1.5ms --json &&
		says 0 '' fault fail-completions 3 --status ibv_wc_retry_exc_err --tenant blue &&
		says 0 '' fault fail-registrations --device soft0 &&
		says 0 'delay soft0 all 1500us * fail-completions soft0 tenant blue 3 left, RETRY_EXC_ERR * fail-registrations soft0 all 1 left' fault list &&
		says 0 '"kind": "fail-completions", "device": "soft0", "session": null, "tenant": "blue", "count": 3, "status": "RETRY_EXC_ERR", "delay_usec": null' fault list --json
}

clears_what_matches() {
	local id
	id=$("$verbsctl" fault vanish | grep -oE '[0-9]+') &&
		says 0 'Cleared 1 fault.' fault clear "$id" && says 1 'no such fault' fault clear "$id" &&
		says 0 'Cleared 1 fault.' fault clear delay &&
		says 0 'Cleared 0 faults.' fault port-up &&
		says 0 '{ "cleared_faults": 2 }' fault clear --json && says 0 '[[] ]' fault list --json
}

counts_connection_requests() {
	says 0 '' fault reject-connections 3 && says 0 '' fault timeout-connections &&
		says 0 '' fault peer-vanish &&
		says 0 'reject-connections soft0 all 3 left * timeout-connections soft0 all 1 left * peer-vanish soft0 all -' fault list &&
		says 0 'Cleared 1 fault.' fault peer-return && says 0 'Cleared 2 faults.' fault clear
}

tap_test "nothing is in force at first" says 0 'no fault is in force' fault
tap_test "link-down and link-up" breaks_ping 'does not answer' link-up link-down
tap_test "port-down and port-up" breaks_ping 'does not answer' port-up port-down
tap_test "vanish and return" breaks_ping 'fault return' return vanish
tap_test "fail-registrations" breaks_ping 'soft0 could not' clear fail-registrations 5
tap_test "fail-completions" breaks_ping 'status GENERAL_ERR (21)' clear fail-completions 5
tap_test "faults of connections" counts_connection_requests
tap_test "list" lists_everything
tap_test "the daemon warns of them" says 0 'faults are injected*(3 now)' reload
tap_test "clear" clears_what_matches
tap_test "a real device is refused" says 1 'not a soft device' fault vanish --device mlx5_0
tap_test "and so is its return" says 1 'not a soft device' fault return --device mlx5_0
tap_test "clear refuses an unknown tenant" says 1 'no tenant "bleu"' fault clear --tenant bleu
tap_test "and an unknown session" says 1 'no session 9999' fault link-up --session 9999
tap_test "but not a tenant with no fault" says 0 'Cleared 0 faults.' fault clear --tenant blue
tap_test "too long a delay is refused" says 1 '60 s' fault delay 61s
while read -r call; do
	# shellcheck disable=SC2086 # It is several words.
	tap_test "wrong call: $call" says 2 'fault --help' fault $call
done <<'END'
melt
delay
delay 20
delay 1,5ms
vanish 3
peer-vanish 3
reject-connections 0
fail-completions 0
fail-registrations 4294967296
fail-completions --status SUCCESS
fail-completions --status WR_FLUSH_ERR
port-down --status FATAL_ERR
vanish --session 1 --tenant blue
vanish --session 0
clear 0
clear everything
return 1
list --tenant blue
END
tap_finish
