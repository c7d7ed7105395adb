# SPDX-License-Identifier: MIT
# What each program of doc/examples must print.
# shellcheck shell=bash

# expected_lines EXAMPLE SUPPORT prints a pattern for each line that matters.
expected_lines() {
	local in_order=no
	[[ $2 != native ]] || in_order=yes

	case $1 in
	allocators) printf '%s\n' '^the QP took [1-9]' '^0 blocks are left' ;;
	by-address) printf '%s\n' '^a request from .* says "hello"' '^received "the first message"' \
		'has disconnected$' ;;
	demo) printf '%s\n' "^thread domain +$2" "^parent domain +$2" "^on-demand MR +$2, 64 MiB" \
		'ready to send' {^send,'^RDMA write','^RDMA read'}' +16 MiB moved and checked' ;;
	dma) echo '11 22 33 44 55 66 77 88, and did 4096 of 4096' ;;
	explicit-odp) echo "^65536 bytes through an on-demand MR \($2\)" ;;
	implicit-odp) printf '%s\n' "^.from the stack to the heap. .* \($2\)" '^refused: ' ;;
	qp-queries) printf '%s\n' '^room for 128 sends' "first: write $in_order" 'MR: write no' ;;
	thread-domains) echo "^100 messages in a thread domain \($2\)" ;;
	*) echo "^a line in ${BASH_SOURCE[0]} for $1" ;;
	esac
}

# example_works EXAMPLE SUPPORT COMMAND...
example_works() {
	local output pattern

	output=$("${@:3}" 2>&1) || { echo "$output" && return 1; }
	while read -r pattern; do
		grep -Eq "$pattern" <<<"$output" || { echo "No '$pattern' in: $output" && return 1; }
	done < <(expected_lines "$1" "$2")
}

# Those that run by themselves. cache.sh tests the others.
list_examples() {
	basename -s .c "${abs_top_srcdir:?}"/doc/examples/*.c | grep -v '^cache-'
}
