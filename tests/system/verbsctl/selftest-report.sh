# SPDX-License-Identifier: MIT
# For the tests of verbsctl selftest. These keep the files "report" and "progress".
# shellcheck shell=bash

# reports STATUS COMMAND...: it exits with that, and its report has no address and no private path.
reports() {
	local status=0
	"${@:2}" >report 2>progress || status=$?
	cat report && tail -n 3 progress
	((status == $1)) || { echo "the exit status is $status" && return 1; }
	! grep -v '^ *"\?\(kernel\|firmware\|provider\|libibverbs\)' report |
		grep -E '([0-9]+\.){3}[0-9]|::|/tmp/|/home/'
}

# has PATTERN...
has() {
	local pattern
	for pattern; do
		grep -Eiq -e "$pattern" report || { echo "the report lacks $pattern" && return 1; }
	done
}
