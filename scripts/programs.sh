# SPDX-License-Identifier: MIT
# For ./dev test: installs programs that are newer than Debian 12's under build/.
# shellcheck shell=bash disable=SC2154 # The parts of ./dev share variables.

# install_from_conda DIRECTORY PACKAGE VERSION [SPEC...] makes an environment in build/DIRECTORY.
install_from_conda() {
	local prefix=$top/build/$1

	! compgen -G "$prefix/conda-meta/$2-$3.*" >/dev/null || return 0
	if ! command -v micromamba >/dev/null; then
		say "There is no micromamba, so the tests with conda-forge's $2 will be skipped"
		return
	fi
	say "Installing conda-forge's $2 $3 in build/$1"
	rm -rf "$prefix"
	quietly micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge \
		"$2=$3" "${@:4}"
}

# unpack_source PACKAGE SUITE enters Debian's source of it, below the working directory. apt gets it
# with lists of its own.
unpack_source() {
	local work=$PWD mirror apt

	# shellcheck disable=SC2016 # apt expands it.
	mirror=${VM_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
		grep '/debian/$' | sed -n 1p)}
	apt=(apt-get -qq -oDir::Etc::SourceList="$work/sources.list" -oDir::Etc::SourceParts=/dev/null
		-oDir::State::Lists="$work/lists" -oDir::Cache="$work/cache" -oAPT::Sandbox::User="$(id -un)")

	echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >sources.list &&
		mkdir -p lists/partial cache/archives/partial source &&
		"${apt[@]}" update && "${apt[@]}" source --download-only "$1" &&
		tar -xf "$1"_*.orig.tar.* --strip-components=1 -C source && cd source || return
}

# perftest calls the newer verbs only if its headers have them, so it is built with conda-forge's
# rdma-core.
build_perftest() (
	rdma_core=$(realpath "$top/build/rdma-core")
	work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
	unpack_source perftest trixie && ./autogen.sh &&
		./configure CFLAGS=-O1 CPPFLAGS="-isystem $rdma_core/include" \
			LDFLAGS="-L$rdma_core/lib -Wl,-rpath,$rdma_core/lib" &&
		make -j"$jobs" && make install-exec bindir="$top/build/perftest/bin"
)

install_perftest() {
	[[ ! -e $top/build/perftest/bin/ib_write_bw && -d $top/build/rdma-core ]] || return 0
	command -v apt-get >/dev/null || return 0
	install_packages debian-archive-keyring libpci-dev
	say "Building a current perftest in build/perftest"
	quietly build_perftest
}

# The builds of Debian and conda-forge have no RDMA. Its benchmark has that from version 9, which is in
# Debian 14.
build_valkey() (
	work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
	unpack_source valkey forky && cd src &&
		make -j"$jobs" BUILD_RDMA=yes MALLOC=libc OPTIMIZATION=-O0 valkey-{server,benchmark,cli} &&
		install -Dt "$top/build/valkey/bin" valkey-{server,benchmark,cli}
)

install_valkey() {
	[[ ! -e $top/build/valkey/bin/valkey-server ]] || return 0
	command -v apt-get >/dev/null || return 0
	install_packages debian-archive-keyring
	say "Building Valkey with RDMA in build/valkey"
	quietly build_valkey
}

# For tests/harness/conda.sh, tests/programs/ and tests/rdmacm/. The guest's unprivileged users run these.
install_newer_programs() (
	umask 022
	install_from_conda rdma-core rdma-core 65
	install_from_conda openmpi openmpi 5.0 ucx=1.22
	tap_is_full || return 0
	install_from_conda nccl nccl 2.32
	install_from_conda pytorch pytorch-cpu 2.14
	install_from_conda mvapich mvapich 4.1
	install_from_conda intel-mpi impi_rt 2021.17
	install_perftest
	install_valkey
)
