#!/bin/bash
# SPDX-License-Identifier: MIT
# A daemon that starts in a runtime directory with no room, in a mount namespace of its own.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
if (($# == 0)); then
	unshare -rm true 2>/dev/null || { echo "1..0 # SKIP there are no user namespaces" && exit 0; }
	exec unshare -rm "$0" inside
fi
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
work=$(mktemp -d) && trap 'umount "$work/disk"; rm -r "$work"' EXIT && cd "$work" || exit
: >conf && mkdir disk && mount -t tmpfs -o nr_inodes=1 tmpfs disk || exit

# With one inode more each time, it fails at each of its files in turn, until it starts.
explains_each_failure() {
	local inodes line log

	for ((inodes = 1; inodes < 20; inodes++)); do
		mount -o "remount,nr_inodes=$inodes" disk || return
		exec {log}< <(exec "${abs_top_builddir:?}/daemon/verbsd" --config conf --runtime-dir disk/run 2>&1)
		while read -r -t 60 -u "$log" line && echo "$line" && [[ $line != *listening* && $line != *cannot\ [ul]* ]]; do :; done
		if [[ $line == *listening* ]]; then
			kill $! && wait $! && ((inodes > 3))
			return
		fi
		wait $!
		[[ $? == 1 && $line == *"No space left"*"make room"* && -z $(find disk ! -type d) ]] || return
	done
	return 1
}

tap_test "a full runtime directory is explained, and nothing is left in it" explains_each_failure
tap_finish
