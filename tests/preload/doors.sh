#!/bin/bash
# SPDX-License-Identifier: MIT
# Each way in which a program reaches libibverbs leads to verbsd, and moves data on the soft device.
# shellcheck disable=SC2317,SC2016 # tap_test calls the functions, and $ORIGIN is the loader's.
set -uo pipefail
(($#)) || exec "${abs_top_builddir:?}/tests/harness/with-daemon" $'[device soft0]\nsoft = full' \
	"$0" inside
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/conda.sh"
. "$abs_top_srcdir/tests/preload/stock.sh"

drop_in=$abs_top_builddir/dropin/.libs/libverbsd-preload.so
system=$(dirname "$(realpath "$(cc -print-file-name=libibverbs.so.1)")")

through() { "$abs_top_builddir/client/verbsctl" run -- "$@"; }
preloaded() { LD_PRELOAD=$drop_in "$@"; }

# moves LAUNCHER PROGRAM WAY...: the write succeeds, and nothing else is printed.
moves() {
	local output status=0
	output=$("$1" "$2" soft0 0 "${@:3}" 2>&1) || status=$?
	echo "status $status: $output"
	[[ $status == 0 && $output == success ]]
}

compile() { cc -D_GNU_SOURCE -fPIC -c "$abs_top_srcdir/tests/preload/mover.c" "$@"; }

# build_users DIRECTORY LIBRARY...: a program and a plugin that link the libraries and one of each
# that does not. They look for libraries beside themselves.
build_users() {
	local flags=('-Wl,--no-as-needed,-Bsymbolic,-rpath,$ORIGIN')

	cc -o "$1/linked" linked.o "${flags[@]}" "${@:2}" &&
		cc -o "$1/linked.so" -shared linked.o "${flags[@]}" "${@:2}" &&
		cc -o "$1/opener" opener.o "${flags[@]}" &&
		cc -o "$1/opener.so" -shared opener.o "${flags[@]}"
}

# test_library NAME DIRECTORY FILE: the ways to the library that build_users has linked there.
test_library() {
	local mode

	tap_test "$1: linked" moves through "$2/linked" linked
	for mode in now lazy,global now,deepbind lazy,deepbind; do
		tap_test "$1: linked by a plugin, $mode" moves through ./opener plugin "$2/linked.so" $mode linked
		tap_test "$1: dlvsym by path, $mode" moves through ./opener dlvsym "$3" $mode
	done
	tap_test "$1: dlsym by path" moves through ./opener dlsym "$3" now
	tap_test "$1: dlvsym by name" moves through "$2/opener" dlvsym "${3##*/}" now
	tap_test "$1: dlsym on the handle of a library that links it" \
		moves through ./opener dlsym "$2/linked.so" now
	tap_test "$1: opened by a plugin that has deepbind" \
		moves through ./opener plugin "$2/opener.so" now,deepbind dlvsym "${3##*/}" now
	tap_test "$1: ctypes" moves through "$python" ./opener.so "$3"
	tap_test "$1: with LD_PRELOAD alone" moves preloaded ./opener dlvsym "$3" now
}

# test_librdmacm NAME DIRECTORY FILE
test_librdmacm() {
	local mode

	cc -shared -o "$2/dialer.so" dialer.o -Wl,-rpath,'$ORIGIN' "$2/$3" || exit
	for mode in now lazy,global now,deepbind lazy,deepbind; do
		tap_test "$1: librdmacm in a plugin, $mode" moves through ./opener plugin "$2/dialer.so" $mode
	done
}

# make_wheel DIRECTORY SOURCE: renamed copies of rdma-core's libraries, as auditwheel makes them.
make_wheel() {
	local name copy names=(ibverbs mlx5 efa rdmacm)

	mkdir "$1" && cp "$2"/libnl{,-route}-3.so.200 "$1" || return
	for name in "${names[@]}"; do
		copy=lib$name-1a2b3c4d.so.1.14.44
		cp "$2/lib$name.so.1" "$1/$copy" &&
			patchelf --set-soname "$copy" "$1/$copy" &&
			patchelf --set-rpath '$ORIGIN' "$1/$copy" &&
			patchelf --replace-needed libibverbs.so.1 libibverbs-1a2b3c4d.so.1.14.44 "$1/$copy" ||
			return
	done
	build_users "$1" "$1"/*-1a2b3c4d.*
}

# test_release NAME SOURCE: rdma-core in a directory that only an RPATH leads to, and in a wheel.
test_release() {
	mkdir "$1" && cp "$2"/lib{ibverbs,mlx[45],efa,mana,rdmacm}.so.1 "$2"/libnl{,-route}-3.so.200 "$1" &&
		{ [[ ! -e $2/libhns.so.1 ]] || cp "$2/libhns.so.1" "$1"; } &&
		build_users "$1" "$1"/lib*.so.1 || exit
	test_library "$1, with its providers" "$PWD/$1" "$PWD/$1/libibverbs.so.1"
	test_librdmacm "$1" "$PWD/$1" librdmacm.so.1

	if command -v patchelf >/dev/null; then
		make_wheel "$1.libs" "$2" || exit
		test_library "$1 in a wheel" "$PWD/$1.libs" "$PWD/$1.libs/libibverbs-1a2b3c4d.so.1.14.44"
		test_librdmacm "$1 in a wheel" "$PWD/$1.libs" librdmacm-1a2b3c4d.so.1.14.44
	else
		tap_skip "$1 in a wheel" "patchelf is not installed"
	fi
}

# Only the plugin's own RUNPATH and $ORIGIN lead to the second plugin.
keeps_the_search_path() {
	mkdir beside && build_users beside -libverbs && mv beside/linked.so beside/second.so &&
		moves through ./opener plugin beside/opener.so now plugin second.so now linked &&
		moves through ./opener plugin beside/opener.so now plugin '$ORIGIN/second.so' now linked &&
		! moves through ./opener plugin second.so now linked
}

# It runs inside dlopen(), and has been bound to the real library.
constructor_is_served() {
	cc -shared -fPIC -o early.so linked.o -x c - -libverbs -Wl,-Bsymbolic,-z,now <<-'C' &&
		#include <stdlib.h>
		int move_data(const char *device, int gid_index, void *find);
		__attribute__((constructor)) static void early(void) { exit(move_data("soft0", 0, 0)); }
	C
		moves through ./opener plugin ./early.so now,deepbind
}

with_sanitizer() { ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$(cc -print-file-name=libasan.so) through "$@"; }

# Once it has a handler of events, UCX rewrites every library's bindings of dlopen() and mmap().
# Its hooks of malloc() in that mode abort the program even without verbsd.
under_ucx_hooks() {
	local output
	cc -shared -fPIC -o hooks.so -x c - -l:libucm.so.0 -Wl,--no-as-needed -l:libucs.so.0 <<-'C' || return
		int ucm_set_event_handler(int events, int priority, void (*handler)(void), void *data);
		static void ignore(void) {}
		__attribute__((constructor)) static void hook(void) { ucm_set_event_handler(1, 0, ignore, 0); }
	C
	output=$(LD_PRELOAD="$drop_in:./hooks.so" UCX_MEM_MMAP_HOOK_MODE=reloc \
		UCX_MEM_MALLOC_RELOC=no UCX_MEM_LOG_LEVEL=debug \
		./opener soft0 0 dlvsym libibverbs.so.1 now 2>&1) &&
		grep 'open module: libibverbs.so.1' <<<"$output" && grep -x success <<<"$output"
}

# The first libibverbs that the loader finds cannot be loaded.
with_none() { LD_LIBRARY_PATH=$PWD/none through "$@"; }

# As the CDI spec offers it.
with_alias() { LD_LIBRARY_PATH=$PWD/alias through "$@"; }

static_copy_is_told() {
	local output
	cc -o embedded linked.o -l:libibverbs.a -l:libnl-route-3.so.200 -l:libnl-3.so.200 || return
	output=$(through ./embedded soft0 0 linked 2>&1)
	echo "$output"
	[[ $output == *"./embedded has libibverbs linked statically"*"link it with libibverbs.so"* ]]
}

can_run_programs "the ways to libibverbs" || tap_finish
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit
python=$abs_top_srcdir/tests/preload/mover.py
cc -D_GNU_SOURCE -fPIC -c "$abs_top_srcdir/tests/preload/dialer.c" || exit
compile -o linked.o -DLINKED && compile -o opener.o && build_users . -libverbs || exit

for name in libibverbs.so libibverbs.so.1; do
	for mode in now lazy,deepbind; do
		tap_test "dlvsym in $name, $mode" moves through ./opener dlvsym $name $mode
	done
	mkdir -p none && : >none/$name
	tap_test "dlvsym in $name, where there is none" moves with_none ./opener dlvsym $name now
done
mkdir alias && ln -s "$drop_in" alias/libibverbs.so.1
tap_test "linked, with the drop-in as the only libibverbs" moves with_alias ./linked linked
tap_test "dlsym beside the linked library" moves through ./linked plugin ./opener.so now dlsym libibverbs.so now
tap_test "ctypes with find_library" moves through "$python" ./opener.so
tap_test "dlopen keeps its caller's search path" keeps_the_search_path
tap_test "under AddressSanitizer" moves with_sanitizer ./opener dlvsym "$system/libibverbs.so.1" now
tap_test "a library's constructor gets the drop-in's verbs" constructor_is_served
if [[ -e $system/libucs.so.0 ]]; then
	tap_test "under UCX's hooks" under_ucx_hooks
else
	tap_skip "under UCX's hooks" "ucx-utils is not installed"
fi

if [[ -e $system/libmlx5.so.1 && -e $system/librdmacm.so.1 ]]; then
	test_release installed "$system"
else
	tap_skip "the installed rdma-core" "ibverbs-providers or librdmacm1 is not installed"
fi
if has_conda "conda-forge's rdma-core"; then test_release conda-forge "$conda/lib"; fi
tap_test "a dynamic program with a static libibverbs is told" static_copy_is_told
tap_finish
