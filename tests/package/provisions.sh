# SPDX-License-Identifier: MIT
# The recipe for a systemd service in doc/provisions.md, and the installed scripts for Slurm.
# in-guest sources this, once the tenant "training" exists.
# shellcheck shell=bash disable=SC2317 # tap_test calls the functions.

has_provision() { verbsctl provision show "$1" --json; }
lacks_provision() { fails_with "$1" has_provision "$1"; }

service_moves_data() {
	local units=/etc/systemd/system
	mkdir -p /etc/verbsd/provisions "$units/store.service.d" &&
		from_manual provisions StopWhenUnneeded >"$units/verbsd-provision@.service" &&
		from_manual provisions '"name": "store"' >/etc/verbsd/provisions/store.json &&
		from_manual provisions BindReadOnlyPaths >"$units/store.service.d/override.conf" || return
	cat >"$units/store.service" <<-'UNIT'
		[Service]
		DynamicUser=yes
		PrivateDevices=yes
		PrivateNetwork=yes
		LimitMEMLOCK=0
		StandardOutput=append:/run/store.out
		ExecStartPre=verbsctl ping --device rxe0 --count 5 --json
		ExecStart=sleep infinity
		Restart=on-failure
	UNIT
	systemctl daemon-reload && systemctl start store && grep '"checked_bytes": [1-9]' /run/store.out
}

has_pinged() { (($(grep -c '"checked_bytes": [1-9]' /run/store.out) == $1)); }

provision_outlasts_its_service() {
	local run=(systemctl show --value -p InvocationID verbsd-provision@store) first
	first=$("${run[@]}") && systemctl restart store && has_pinged 2 &&
		systemctl kill -s KILL store && eventually has_pinged 3 && matches "^$first\$" "${run[@]}"
}

provision_follows_reload_and_stop() {
	sed -i 's/"max_qps": 16/"max_qps": 17/' /etc/verbsd/provisions/store.json &&
		systemctl reload verbsd-provision@store && matches '"qps": 17' has_provision store &&
		systemctl stop store && eventually lacks_provision store
}

# Slurm sets no PATH.
installed_slurm_scripts_work() {
	local slurm=(env -i SLURM_JOB_ID=7 SLURM_JOB_UID=2004) scripts=/usr/share/verbsd/slurm line
	from_manual provisions '[tenant slurm]' >/etc/verbsd/conf.d/slurm.conf && verbsctl reload &&
		"${slurm[@]}" "$scripts/prolog" && line=$(as 2004 "${slurm[@]}" "$scripts/task-prolog") &&
		matches slurm-7 as 2004 env "${line#export }" verbsctl whoami &&
		"${slurm[@]}" "$scripts/epilog" && lacks_provision slurm-7
}

tap_slow "a service with no device and no network moves data through a provision" service_moves_data
tap_slow "the provision outlasts a restart and a crash of the service" provision_outlasts_its_service
tap_slow "it follows a reload, and goes with the service" provision_follows_reload_and_stop
tap_slow "the installed scripts for Slurm need no PATH" installed_slurm_scripts_work
rm -rf /etc/verbsd/{provisions,conf.d/slurm.conf} \
	/etc/systemd/system/{verbsd-provision@.service,store.service,store.service.d}
if tap_is_full; then systemctl daemon-reload && verbsctl reload >/dev/null; fi
