# SPDX-License-Identifier: MIT
# ./dev coverage
# shellcheck shell=bash disable=SC2154 # The parts of ./dev share variables.

coverage_directories=(daemon lib proto)
coverage_minimum=85

# Atomic, since gcov derives a line's count from others, and lost counts could invent one.
measure_coverage() {
	configure coverage CFLAGS='-O0 --coverage -fprofile-update=atomic' &&
		quietly make_in coverage programs && find build/coverage -name '*.gcda' -delete || return
	# A test that runs a program as another user would find its complaints among its output.
	VERBSD_TEST_GUEST=no GCOV_ERROR_FILE=/dev/null check coverage check
}

# With a line for each file in build/coverage/files.csv, and the source in build/coverage/html.
count_lines() {
	mkdir -p build/coverage/html
	quietly gcovr -j "$jobs" --root . build/coverage "${coverage_directories[@]/#/--filter=}" \
		--csv build/coverage/files.csv --html-details build/coverage/html/index.html
}

# judge_directory NAME
judge_directory() {
	awk -F, -v name="$1/" -v minimum="$coverage_minimum" '
		index($1, name) == 1 { lines += $2; run += $3 }
		END {
			share = lines ? 100 * run / lines : 0
			printf "%-8s %5d of %5d lines  %.1f%%\n", name, run, lines, share
			exit share < minimum
		}' build/coverage/files.csv
}

run_coverage() {
	local directory status=0 low=()

	install_packages "${build_packages[@]}" "${test_packages[@]}" gcovr
	unpack_promtool
	say "Testing in build/coverage"
	mkdir -p build
	measure_coverage >build/coverage.log 2>&1 || status=$?
	tally build/coverage.log "$status"
	count_lines
	for directory in "${coverage_directories[@]}"; do
		judge_directory "$directory" || low+=("$directory/")
	done
	say "Each line is marked in build/coverage/html/index.html"
	((${#low[@]} == 0)) || die "under $coverage_minimum%: ${low[*]}"
	((failed == 0)) || die "tests failed"
}
