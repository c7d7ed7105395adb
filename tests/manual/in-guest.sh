#!/bin/bash
# SPDX-License-Identifier: MIT
# in-guest.sh COUNT runs the blocks of blocks.tsv as they are written, on the packages in build/deb.
# Each test builds on those before it, and the first is number COUNT + 1.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail

# An emulated CPU translates a program's code anew at each new address. Workers still get random
# ones, without which a program could not register its heap.
(($# > 1)) || exec setarch -R "$0" "${1:?}" inside
packages=$PWD/build/deb
. tests/package/guest.sh || exit
tap_count=$1 blocks_used=/tmp/blocks-used patience=600

has_listener() { [[ $(ss -Hltn) ]]; }

# on_two_nodes NAME: this guest is both. The line for node1 runs beside those that follow it.
on_two_nodes() {
	local line server

	from_manual "$1" >lines || return
	while read -r line <&3; do
		if [[ $line == *'# on node1' ]]; then
			as "$trainer" bash -c "$line" &
			server=$!
			eventually has_listener || return
		else
			as "$trainer" bash -c "$line" || return
		fi
	done 3<lines
	wait "${server:?}"
}

packages_install() {
	mkdir -p /var/{lib/apt/lists,cache/apt/archives}/partial /var/log/apt &&
		(cd "$abs_top_srcdir" && follow apt-install) && dpkg -i "$packages"/libverbsd-dev_*.deb &&
		adduser "user$member" rdma && moves_data "$member"
}

tenant_is_added() {
	from_manual first-tenant >/etc/verbsd/conf.d/training.conf && follow check-and-reload &&
		matches training as "$trainer" verbsctl whoami
}

each_block_was_used() {
	list_blocks | awk -F'\t' 'NF == 3 { print $1 }' | sort | diff - <(sort -u "$blocks_used")
}

prepare
echo '192.0.2.1 node1' >>/etc/hosts
tap_test "the packages install, and a member of rdma moves data" packages_install
tap_test "a tenant is added" tenant_is_added
. "$abs_top_srcdir/tests/manual/programmer.sh"
. "$abs_top_srcdir/tests/manual/orchestrator.sh"
. "$abs_top_srcdir/tests/manual/operator.sh"
tap_test "no block was left out without a reason" each_block_was_used
((tap_failed == 0)) || journalctl -n 100 -u 'verbsd*' | sed 's/^/# /'
tap_finish
