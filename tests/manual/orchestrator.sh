# SPDX-License-Identifier: MIT
# The examples for an orchestrator's author. in-guest.sh sources this, once "training" is a tenant.
# shellcheck shell=bash disable=SC2154,SC2317 # guest.sh names the users; tap_test calls the functions.

. "$abs_top_srcdir/tests/harness/container.sh"

has_provision() { verbsctl provision show "$1" --json; }
lacks_provision() { fails_with "$1" has_provision "$1"; }

service_moves_data() {
	local units=/etc/systemd/system
	mkdir -p /etc/verbsd/provisions "$units/store.service.d" &&
		from_manual provision-unit >"$units/verbsd-provision@.service" &&
		from_manual service-document >/etc/verbsd/provisions/store.json &&
		from_manual service-override >"$units/store.service.d/override.conf" || return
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
	from_manual slurm-tenant >/etc/verbsd/conf.d/slurm.conf && verbsctl reload &&
		"${slurm[@]}" "$scripts/prolog" && line=$(as 2004 "${slurm[@]}" "$scripts/task-prolog") &&
		matches slurm-7 as 2004 env "${line#export }" verbsctl whoami &&
		"${slurm[@]}" "$scripts/epilog" && lacks_provision slurm-7
}

first_provision_works() {
	matches '"change": "created"' follow first-provision && lacks_provision job-1
}

man_document_applies() {
	from_manual man-document | verbsctl provision apply - &&
		matches '"pinned": 16777216' has_provision kv-7 && verbsctl provision delete kv-7
}

misspelt_field_is_refused() {
	from_manual job-document | sed 's/max_qps/max_qp/' >misspelt.json &&
		! verbsctl provision apply misspelt.json 2>said && from_manual misspelt-field | diff - said
}

podman_job_runs() {
	make_image /usr/bin/verbsctl /usr/lib/*/libverbsd.so.? 0 &&
		from_manual job-document >kv-7.json && job_prints "$checked" ping-job podman-job
}

bubblewrap_job_runs() {
	install -t /usr/bin "$image/usr/bin/ping-job" &&
		job_prints "$checked" ping-job bubblewrap-job as "$trainer"
}

podman_job_ends() { follow podman-done && lacks_provision kv-7; }

checked='"checked_bytes": [1-9]'
tap_test "a first provision is made, used and deleted" first_provision_works
tap_test "the document of verbsd-provision(5) applies" man_document_applies
tap_test "a misspelt field is refused in the manual's words" misspelt_field_is_refused
tap_test "podman, given only the CDI device, moves checked data" podman_job_runs
tap_test "bubblewrap, given only the directory, moves checked data" bubblewrap_job_runs
tap_test "a stock program runs in podman through cdi --drop-in" stock_job_runs podman-drop-in
tap_test "the job's provision is deleted" podman_job_ends
tap_test "a service with no device and no network moves data through a provision" service_moves_data
tap_test "the provision outlasts a restart and a crash of the service" provision_outlasts_its_service
tap_test "it follows a reload, and goes with the service" provision_follows_reload_and_stop
tap_test "the installed scripts for Slurm need no PATH" installed_slurm_scripts_work
