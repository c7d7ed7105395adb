#!/bin/bash
# SPDX-License-Identifier: MIT
# Each symbol of libibverbs, the installed ones and conda-forge's, is the drop-in's
# too, or is harmless for a reason given here. A newer library fails this until its new calls have
# been looked at. librdmacm stays itself, and each verb that it calls is the drop-in's.
# shellcheck disable=SC2317 # tap_test calls the functions.
set -uo pipefail
. "${abs_top_srcdir:?}/tests/harness/tap.sh"
. "$abs_top_srcdir/tests/harness/conda.sh"
export LC_ALL=C

# It takes no object of ours.
harmless=ibv_register_driver

# Of rdma-core's private symbols, these are the ones that its programs call or that open a device.
# The rest are for providers, which never get a context.
private=(_verbs_init_and_alloc_context ibv_query_gid_type verbs_open_device)

# The calls whose start the drop-in notes.
waits=(accept accept4 connect epoll_pwait epoll_pwait2 epoll_wait read readv recv recvfrom recvmsg
	semtimedop send sendmsg sendto sigtimedwait write writev)

# The calls through which a program sees its devices' files.
files=({open,openat,fopen,stat,lstat,fstat,fstatat,statfs,statvfs}{,64} __{open,openat}{,64}_2
	__{xstat,lxstat,fxstat,fxstatat}{,64} statx access eaccess euidaccess faccessat
	{,l}{get,list}xattr readlink{,at} realpath canonicalize_file_name {,f}chdir getcwd
	get_current_dir_name __{readlink,readlinkat,realpath,getcwd}_chk {,fd}opendir readdir{,64}{,_r}
	closedir dirfd {tell,seek,rewind}dir {scandir,scandirat,ftw,nftw}{,64}
	glob{,64}@{@GLIBC_2.27,GLIBC_2.2.5,GLIBC_2.17} fts{,64}_open)

# NAME@@VERSION, NAME@OLD_VERSION or NAME, for each function.
functions_of() {
	nm --dynamic --defined-only "$1" | awk '$2 == "T" { print $3 }' | sed 's/@@Base$//' | sort
}

ours=$(functions_of "${abs_top_builddir:?}/dropin/.libs/libverbsd-preload.so")

# Prints its input, and fails if there is any.
nothing() { ! grep .; }

# covers LIBRARY
covers() {
	local theirs
	theirs=$(functions_of "$1" | grep @@ | grep -v @IBVERBS_PRIVATE) &&
		comm -23 <(echo "$theirs") <(echo "$ours") |
		sed -E "/^($harmless)@/d" | nothing
}

# The calls of the 1.0 ABI all start from a list of devices.
closes_the_old_abi() {
	functions_of "$ibverbs" | sed -E "/@@|^($harmless)@/d; /@IBVERBS_1\.0$/d" | nothing &&
		grep -x 'ibv_get_device_list@IBVERBS_1\.0' <<<"$ours"
}

has_private_symbols() {
	local name theirs
	theirs=$(functions_of "$ibverbs")
	for name in "${private[@]}"; do
		grep "^$name@@IBVERBS_PRIVATE" <<<"$theirs" && grep -x "$name" <<<"$ours" || return
	done
}

# It has versions that an older library lacks.
exports_nothing_else() {
	local versions
	versions=$(functions_of "$ibverbs" | sed -nE 's/.*@IBVERBS_1\.([0-9]+)$/\1/p' | sort -n)
	comm -23 <(awk -F '@IBVERBS_1[.]' -v last="${versions##*$'\n'}" '$2 + 0 <= last' <<<"$ours") <({
		functions_of "$ibverbs" &&
			printf '%s\n' daemon dup2 dup3 fork forkpty freopen freopen64 madvise \
				free malloc_trim mmap mmap64 mremap munmap realloc syscall \
				process_vm_readv process_vm_writev brk sbrk shmat shmdt \
				mlock mlock2 mlockall msync close dup fcntl fcntl64 {,p}poll __{,p}poll_chk \
				dlopen getenv __gmon_start__ "${files[@]}" "${private[@]}" "${waits[@]}" _Fork clone
	} | sort) | sed -E '/^(mlx[45]|efa|mana)dv_/d' | nothing
}

serves_librdmacm() {
	local verbs
	verbs=$(nm --dynamic --undefined-only "$rdmacm" | grep -oE '\b_?ibv_.*' | sed 's/@/@@/' | sort) &&
		comm -23 <(echo "$verbs") <(echo "$ours") | nothing
}

calls_no_real_verb() {
	nm --dynamic --undefined-only "$abs_top_builddir/dropin/.libs/libverbsd-preload.so" |
		sed -nE '/ (_?ibv|rdma|verbs)_/p' | nothing
}

# compare NAME LIBIBVERBS LIBRDMACM
compare() {
	local ibverbs=$2 rdmacm=$3

	tap_test "$1: the drop-in has each symbol of libibverbs, in its version" covers "$ibverbs"
	tap_test "$1: it closes the ABI of libibverbs 1.0, and there is no other" closes_the_old_abi
	tap_test "$1: it has the private symbols, in any version" has_private_symbols
	tap_test "$1: it exports nothing else" exports_nothing_else
	if [[ -e $rdmacm ]]; then
		tap_test "$1: it has each verb that librdmacm calls, in its version" serves_librdmacm
	else
		tap_skip "$1: the comparison with librdmacm" "librdmacm1 is not installed"
	fi
}

tap_test "the drop-in is linked with nothing in the real libraries" calls_no_real_verb
compare installed "$(cc -print-file-name=libibverbs.so.1)" "$(cc -print-file-name=librdmacm.so.1)"
if has_conda "the comparison with a newer rdma-core"; then
	compare conda-forge "$conda"/lib/lib{ibverbs,rdmacm}.so.1
fi
tap_finish
