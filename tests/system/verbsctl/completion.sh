#!/bin/bash
# SPDX-License-Identifier: MIT
# Bash completion, against a private daemon.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
verbsctl=${abs_top_builddir:?}/client/verbsctl
if (($# == 0)); then
	printf -v config '[device soft7]\nsoft = full\n[tenant blue]\nusers = %s\n[tenant red.1]\nusers = 4000000000\n' "$EUID"
	exec "$abs_top_builddir/tests/harness/with-daemon" "$config" "$0" inside
fi
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/client/completion/verbsctl"

# offers EXPECTED WORD...: the last word is the one being typed.
offers() {
	local COMP_WORDS=("$verbsctl" "${@:2}") COMP_CWORD=$(($# - 1)) COMPREPLY errors

	errors=$(_verbsctl "$verbsctl" 2>&1)
	_verbsctl "$verbsctl"
	echo "got: ${COMPREPLY[*]} $errors"
	[[ ${COMPREPLY[*]} == "$1" && -z $errors ]]
}

# A ping that listens holds the daemon's first session, and says so.
exec {listening}< <(exec "$verbsctl" ping --listen --bind 127.0.0.1 --port 0 --device soft7 2>&1)
listener=$!
trap 'kill "$listener"' EXIT
read -r -u "$listening"

tap_test "it is registered" complete -p verbsctl
tap_test "every command" offers \
	"devices addresses whoami doctor selftest ping run sessions tenants top show refusals revoke fault reload metrics provision" ''
tap_test "a command's beginning" offers "refusals revoke reload" re
tap_test "a command after --json" offers sessions --json ses
tap_test "a command's flags" offers "--count --interval --json --help" top -
tap_test "no flag from an example or the text" offers "--json --help" tenants --
tap_test "session IDs for show" offers 1 show ''
tap_test "session IDs for revoke" offers 1 revoke ''
tap_test "tenants" offers "blue red.1" revoke --tenant ''
tap_test "tenants after =" offers "blue red.1" refusals --tenant =
tap_test "a tenant's beginning after =" offers red.1 refusals --tenant = r
tap_test "devices" offers soft7 ping --device soft
tap_test "a device for selftest" offers soft7 selftest soft
tap_test "users" offers root doctor --user root
tap_test "provision's actions" offers "apply list show delete cdi" provision ''
tap_test "a document's file" offers "$abs_top_srcdir/LICENSE" provision apply "$abs_top_srcdir/LIC"
tap_test "fault's actions" offers "link-down list link-up" fault --session 1 li
tap_test "faults of connections" offers "peer-vanish peer-return" fault pe
tap_test "one action for a fault" offers '' fault vanish ''
tap_test "a fault's status" offers "RETRY_EXC_ERR" fault fail-completions --status RET
"$verbsctl" fault delay 1ms >/dev/null
tap_test "faults to clear" offers "1 delay" fault clear ''
tap_test "nothing for a number" offers '' top --count ''
tap_test "what is typed is no pattern" offers '' '*'
VERBSD_SOCKET=$VERBSD_SOCKET.none/socket tap_test "silence with no daemon" offers '' show ''
tap_finish
