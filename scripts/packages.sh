# SPDX-License-Identifier: MIT
# For ./dev: the packages that its commands need, and installing them.
# shellcheck shell=bash disable=SC2034,SC2154 # The parts of ./dev share variables.

build_packages=(gcc libc6-dev make autoconf automake libtool pkgconf protobuf-c-compiler check
	libprotobuf-c-dev libibverbs-dev libevent-dev libsystemd-dev libjson-c-dev
	libseccomp-dev libsmartcols-dev liburing-dev librdmacm-dev scdoc)
deb_packages=(build-essential debhelper git systemd)
lint_packages=(bear clang-format clang-tidy cppcheck git libopenmpi-dev libucx-dev pyflakes3
	shellcheck)
fuzz_packages=(clang g++ libclang-rt-dev llvm)
bench_packages=(perftest)
publish_packages=(gnuplot-nox)
# For tests/programs/ and tests/rdmacm/.
program_packages=(fio libfabric-bin libgloo-dev libopenmpi-dev libucx-dev openmpi-bin qperf
	rdmacm-utils ucx-utils)
test_packages=(abigail-tools g++ git gnuplot-nox ibverbs-utils man-db patchelf perftest
	procps python3-jsonschema python3-protobuf python3-pyverbs xz-utils)
guest_packages=(bubblewrap busybox-static cpio crun debian-archive-keyring ibverbs-providers
	iproute2 kmod podman rdmacm-utils systemd xz-utils)
case $(uname -m) in
x86_64) guest_packages+=(qemu-system-x86) test_packages+=(gcc-aarch64-linux-gnu) ;;
aarch64) guest_packages+=(qemu-system-arm) ;;
esac

install_packages() {
	local package missing=() sudo=()

	if ! command -v apt-get >/dev/null; then
		say "This needs what Debian calls: $*"
		return
	fi
	for package; do
		[[ $(dpkg-query -Wf '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID != 0)); then
		command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
		sudo=(sudo)
	fi
	say "Installing ${missing[*]}"
	alone "${sudo[@]}" apt-get -qq update
	alone "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
		"${missing[@]}" >/dev/null
}

# Debian has promtool in the package of the Prometheus server, which starts listening when it is
# installed. So the package is only unpacked.
unpack_promtool() {
	local tools=$top/build/tools

	PATH=$PATH:$tools/usr/bin
	if command -v promtool >/dev/null || ! command -v apt-get >/dev/null; then return; fi
	say "Unpacking promtool in build/tools"
	mkdir -p "$tools"
	(cd "$tools" && quietly apt-get -qq download prometheus &&
		dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool &&
		rm prometheus_*.deb) || say "That failed, so the test of the metrics will be skipped"
}
