# SPDX-License-Identifier: MIT
# ./dev fuzz
# shellcheck shell=bash disable=SC2154 # The parts of ./dev share variables.

# How many inputs each target gets in `./dev test`.
declare -A fuzz_runs=([config]=2000 [document]=5000 [fabric]=2000 [frames]=200 [lines]=150 [rings]=150)

# build_fuzz NAME OPTIMIZATION
build_fuzz() {
	local flags="$2 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all"

	say "Building in build/$1"
	configure "$1" CC=clang CFLAGS="$flags -fsanitize=address,undefined,fuzzer-no-link" &&
		quietly make_in "$1" fuzzers FUZZ_LDFLAGS=-fsanitize=fuzzer
}

run_fuzz() {
	local target targets=("${!fuzz_runs[@]}")

	if [[ -n ${1:-} && -n ${fuzz_runs[$1]:-} ]]; then targets=("$1") && shift; fi
	[[ $# -le 1 && ${1:-60} =~ ^[1-9][0-9]{0,8}$ ]] ||
		die "give a target (${!fuzz_runs[*]}), a number of seconds, or both"
	install_packages "${build_packages[@]}" "${fuzz_packages[@]}"
	build_fuzz fuzz -O1
	for target in "${targets[@]}"; do
		say "Fuzzing $target for ${1:-60} s"
		tests/fuzz/run "build/fuzz/tests/fuzz/$target" "build/corpus/$target" \
			-max_total_time="${1:-60}"
	done
}
