# SPDX-License-Identifier: MIT
# For scripts that install the packages in the guest that runs systemd. They source this at the top
# of the source tree, with `packages` set to the packages' directory.
# shellcheck shell=bash

if [[ ! -f /job/command || $(</proc/1/comm) != systemd ]]; then
	echo "Bail out! This changes the system, so it runs only in the guest."
	exit 1
fi
abs_top_srcdir=$PWD
. "$abs_top_srcdir/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/manual.sh"
export LC_ALL=C SYSTEMD_PAGER=
cd /tmp || exit

find /etc/libibverbs.d -type f ! -name rxe.driver -delete

# In the group rdma, in the manual's tenant, and in neither.
member=2003 trainer=2001 stranger=2004

as() { timeout "${patience:-120}" setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }

# matches PATTERN COMMAND...: it succeeds, and prints a line that matches.
matches() {
	local output status=0
	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	((status == 0)) && grep -qE -- "$1" <<<"$output"
}

# fails_with PATTERN COMMAND...
fails_with() {
	local output
	output=$("${@:2}" 2>&1) && return 1
	echo "$output"
	grep -qE -- "$1" <<<"$output"
}

# systemd tells a script of nothing, so this asks until the deadline.
eventually() {
	local deadline=$((SECONDS + 60))
	until "$@" >/dev/null; do
		((SECONDS < deadline)) || { "$@"; return; }
		sleep 0.2
	done
}

can_open() { as "$1" sh -c ": <>/dev/infiniband/$2"; }
moves_data() { matches '"checked_bytes": *[1-9]' as "$1" verbsctl ping --device rxe0 --count 5 --json; }

# The guest's /var is empty. To check dependencies, dpkg needs only to know what is installed; to
# read every package's list of files would take it minutes.
make_dpkg_database() (
	mkdir -p /var/log /var/lib/dpkg/{info,updates} && cd /var/lib/dpkg/info &&
		cp "${packages:?}/dpkg-status" ../status && echo 1 >format &&
		dpkg-query -Wf '${binary:Package}.list\n' | xargs touch
)

prepare() {
	local uid
	make_dpkg_database
	# A container has these, to keep packages from starting services and unpacking manuals.
	rm -f /usr/sbin/policy-rc.d /etc/dpkg/dpkg.cfg.d/*
	for uid in "$member" "$trainer" "$stranger"; do
		echo "user$uid:x:$uid:$uid::/:/bin/sh" >>/etc/passwd
		echo "user$uid:x:$uid:" >>/etc/group
	done
}
