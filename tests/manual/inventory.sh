#!/bin/bash
# SPDX-License-Identifier: MIT
# Each block of code in the manual is in blocks.tsv, and has a test or a reason to have none.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/manual.sh"
cd "$abs_top_srcdir" || exit

listed_places() {
	local name file text reason places

	while IFS=$'\t' read -r name file text reason; do
		places=$(find_blocks place "$text" "$file") || places="$name, which $file lacks"
		[[ $reason || $places != *$'\n'* ]] || places="$name, which $file has more than once"
		echo "$places"
	done < <(list_blocks)
}

each_block_is_listed() {
	diff --label manual --label blocks.tsv -U0 \
		<(find_blocks place '' ./*.md doc/*.md doc/man/*.scd doc/examples/*.[ch] |
			sed 's|^\./||' | sort) <(listed_places | sort)
}

# in-guest.sh sees whether they do run it, but only in a full run.
each_block_is_asked_for() {
	local name reason status=0

	while IFS=$'\t' read -r name _ _ reason; do
		[[ $reason ]] || grep -qE "^[^#]* $name([ );]|\$)" tests/manual/*.sh ||
			{ echo "no test in tests/manual asks for $name" && status=1; }
	done < <(list_blocks)
	return "$status"
}

tap_test "blocks.tsv lists each block of the manual once" each_block_is_listed
tap_test "each has a test, or a reason to have none" each_block_is_asked_for
tap_finish
