#!/bin/bash
# SPDX-License-Identifier: MIT
# publish.sh RECORDS PAGE: puts what `bench --record RECORDS` left between the marks in PAGE, and
# draws the plot beside it. A failure changes neither.
set -euo pipefail
(($# == 2)) || { echo "usage: publish.sh RECORDS PAGE" >&2 && exit 2; }
records=$1 page=$2 plot=${2%.md}.svg
begin='<!-- ./dev bench --publish writes from here -->' end='<!-- to here -->'

die() { echo "publish.sh: $*" >&2 && exit 1; }

table() {
	echo '| row | side | figure | p50 | p99 | CPU | ratio | spread | target |'
	echo '|---|---|--:|--:|--:|--:|--:|---|---|'
	sed 's/ us |/ µs |/g; s/MISSED/**missed**/; s/NOT STEADY/**not steady**/' "$records/$1"
}

results() {
	echo "Measured on $(nproc) cores ($(lscpu | sed -n 's/^Model name: *//p')) under Linux" \
		"$(uname -r | cut -d. -f1,2)."
	echo
	table targets.md
	printf '\n![ib_write_bw through verbsd and direct, by message size](%s)\n\n' "${plot##*/}"
	printf 'These rows have no target.\n\n'
	table others.md | sed -E 's/[^|]*\|$//'
}

for name in targets.md others.md sizes.tsv; do
	[[ -s $records/$name ]] || die "$records has no $name; record every row, on a real device too"
done
[[ $(grep -Fx -e "$begin" -e "$end" "$page") == "$begin"$'\n'"$end" ]] ||
	die "$page must have the line $begin and then the line $end, once each"

sort -n -o "$records/sizes.tsv" "$records/sizes.tsv"
gnuplot -c "$(dirname "$0")/sizes.gp" "$records/sizes.tsv" >"$records/plot.svg"
results >"$records/results.md"
awk -v begin="$begin" -v end="$end" -v results="$records/results.md" '
	$0 == end { inside = 0; print "" }
	!inside
	$0 == begin { inside = 1; print ""; while ((getline line <results) > 0) print line }
' "$page" >"$records/page.md"
cp "$records/plot.svg" "$plot"
cp "$records/page.md" "$page"
