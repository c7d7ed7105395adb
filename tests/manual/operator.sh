# SPDX-License-Identifier: MIT
# The examples for an operator. in-guest.sh sources this last, since it ends by purging the packages.
# shellcheck shell=bash disable=SC2154,SC2317 # guest.sh names the users; tap_test calls the functions.

# tenant_works NAME
tenant_works() {
	from_manual "$1" >/etc/verbsd/conf.d/training.conf && verbsctl reload &&
		matches training as "$trainer" verbsctl whoami && moves_data "$trainer"
}

# transcript_matches NAME SED-SCRIPT: a block has "$ COMMAND", and then what that prints. The script
# takes out what differs from run to run.
transcript_matches() {
	from_manual "$1" >transcript &&
		diff <(sed "1d; $2" transcript) <(bash -c "$(sed -n '1s/^\$ //p' transcript)" 2>&1 | sed "$2")
}

misspelt_key_is_refused() {
	from_manual whole-file | sed 's/max_qps/max_qp/' >verbsd.conf && transcript_matches misspelt-key ''
}

doctor_checks_a_user() {
	useradd -G rdma mlops && matches mlops follow doctor-user
}

# while_pinging COMMAND... has two sessions with connected QPs and pinned memory, of process `pinger`.
while_pinging() {
	local pinger status=0

	verbsctl ping --count 1000000 &>/dev/null &
	pinger=$!
	eventually matches '"sent_messages": [1-9]' verbsctl sessions --json && "$@" || status=$?
	kill "$pinger"
	wait "$pinger"
	return "$status"
}

jq_finds_the_process() { matches "^$pinger\$" follow sessions-jq; }

# The tree is of the first session of a daemon with the soft device and no configuration.
tree_is_drawn() {
	local daemon status=0
	local -x VERBSD_SOCKET=$PWD/soft/socket LC_ALL=C.UTF-8

	echo $'[tenant default]\nusers = root\ndevices = soft0' >soft.conf
	verbsd --soft --config soft.conf --runtime-dir soft &
	daemon=$!
	eventually test -S soft/admin && while_pinging transcript_matches show-tree \
		's/cgroup .*//; s/[0-9]* [KM]iB at 0x[0-9a-f]*//; s/[0-9]\{2,\}/N/g; s/ *$//; s/  */ /g' ||
		status=$?
	kill "$daemon" && wait "$daemon" && return "$status"
}

# Those that the manual gives in a sentence or a table.
other_commands_run() {
	local command session

	for command in devices whoami sessions tenants top refusals metrics reload 'provision list' \
		'run -- env ibv_devices'; do
		# shellcheck disable=SC2086 # Some are several words.
		verbsctl $command || return
	done
	session=$(verbsctl sessions --json | jq ".[] | select(.pid == $pinger) | .id" | head -n 1) &&
		verbsctl revoke "$session" && verbsctl revoke --tenant rdma &&
		systemd-analyze security verbsd && systemctl restart verbsd && man -w 8 verbsd
}

nodes_are_opened_and_closed_again() {
	follow open-nodes && can_open "$member" uverbs0 &&
		rm /etc/udev/rules.d/99-verbsd-devices.rules && follow man-udev-rule &&
		fails_with denied can_open "$member" uverbs0 && moves_data "$member"
}

socket_is_enabled_again() {
	systemctl disable --now verbsd.socket && ! verbsctl devices && follow man-enable &&
		moves_data "$member"
}

runs_without_systemd() {
	local shell status=0

	systemctl stop verbsd.socket && ! verbsctl devices || return
	follow without-systemd &
	shell=$!
	eventually verbsctl whoami && moves_data "$member" && verbsctl reload || status=$?
	kill "$(pgrep -u verbsd -x verbsd)" && wait "$shell" && return "$status"
}

runs_without_packages() {
	rm -r /run/verbsd && dpkg --purge verbsd libverbsd-dev libverbsd1 && userdel verbsd &&
		cp -a "$packages/local/root/usr/local" /usr && hash -r && follow without-packages &&
		fails_with denied can_open "$member" uverbs0 &&
		moves_data "$member" && matches /usr/local/sbin/verbsd systemctl cat verbsd
}

tap_test "the README's tenant works" tenant_works readme-tenant
tap_test "the tenant of verbsd.conf(5) works" tenant_works man-tenant
tap_test "the whole example of a configuration works" tenant_works whole-file
tap_test "a misspelt key is refused in the manual's words" misspelt_key_is_refused
tap_test "doctor checks a user" doctor_checks_a_user
tap_test "ping runs alone, and between two nodes" on_two_nodes ping-pair
tap_test "run starts stock programs" matches '^1000 iters in' follow run-soft as "$member"
tap_test "jq finds who has pinned memory" while_pinging jq_finds_the_process
tap_test "show draws the manual's tree" tree_is_drawn
tap_test "the commands outside blocks run" while_pinging other_commands_run
tap_test "the logs can be read" matches 'Sessions: ' follow reading-logs
tap_test "the nodes are opened to all, and closed as verbsd(8) says" nodes_are_opened_and_closed_again
tap_test "verbsd(8) starts the daemon" socket_is_enabled_again
tap_test "the daemon runs without systemd" runs_without_systemd
tap_test "it runs from /usr/local, without the packages" runs_without_packages
