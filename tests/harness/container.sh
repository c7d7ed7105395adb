# SPDX-License-Identifier: MIT
# Jobs for the recipes of doc/provisions.md, in the guest. The recipes take $image and $program.
# shellcheck shell=bash

export image=$PWD/image program

# The guest has no registry, network or disk, so an image is a directory.
podman() {
	command podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none "$1" \
		--cgroups disabled --network none --rootfs "${@:2}"
}
export -f podman

# add_to_image PROGRAM... with their libraries.
add_to_image() {
	install -D -t "$image/usr/bin" "$@" &&
		ldd "$@" | grep -oP '\s\K/\S+(?= \()' | grep -v libverbsd | sort -u |
		xargs cp --parents -L -t "$image"
}

# add_job NAME <SCRIPT. A job starts by looking for what it should not have.
add_job() {
	local path=$image/usr/bin/$1
	cat >"$path" <<-'JOB'
		#!/usr/bin/busybox sh
		set -e
		busybox awk '/^Cap/ && $2 ~ /^0+$/ { n++ } END { print n " of 5 capability sets are empty" }' /proc/self/status
		echo "nodes:" $(busybox find /dev /run -type c -o -type b |
			busybox grep -Ev '^/dev/(null|zero|full|random|urandom|tty|console|pts/.*)$')
	JOB
	cat >>"$path" && chmod +x "$path"
}

# make_image VERBSCTL LIBVERBSD GID_INDEX, with the programs ping-job and stock-job.
make_image() {
	mkdir -p /var/lib && ln -sfn /run /var/run &&
		add_to_image "$1" "$(command -v ibv_rc_pingpong)" &&
		install -t "$image/usr/bin" /usr/bin/busybox &&
		install -D -t "$image/usr/local/lib" "$2" || return

	add_job ping-job <<<'LD_LIBRARY_PATH=/usr/local/lib verbsctl ping --device rxe0 --count 20 --json'
	add_job stock-job <<-JOB
		set -- ibv_rc_pingpong -d rxe0 -g $3 -n 20 -c
		"\$@" &
		until busybox netstat -ltn | busybox grep -q :18515; do kill -0 \$!; busybox sleep 0.1; done
		"\$@" 127.0.0.1
		wait \$!
	JOB
}

# job_prints PATTERN PROGRAM BLOCK [COMMAND...]: and it had nothing but the socket.
job_prints() {
	program=$2 follow "${@:3}" 2>&1 | tee output && grep -qE "$1" output &&
		grep -qx '5 of 5 capability sets are empty' output && grep -qx 'nodes:' output
}

# stock_job_runs BLOCK, in an image that has nothing of verbsd's.
stock_job_runs() {
	rm -r "$image"/usr/{local/lib,bin/verbsctl} && find "$image" -name 'libprotobuf-c*' -delete &&
		job_prints '^20 iters in' stock-job "$1" &&
		(($(grep -c '^20 iters in' output) == 2)) && ! grep -i 'invalid data' output
}
