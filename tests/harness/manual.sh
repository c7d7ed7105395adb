# SPDX-License-Identifier: MIT
# For test scripts that follow the manual. tests/manual/blocks.tsv names its blocks of code.
# shellcheck shell=bash

# find_blocks text|place TEXT FILE... prints the blocks that have the text, or where they are.
find_blocks() (
	cd "${abs_top_srcdir:?}" && awk -v show="$1" -v text="$2" -f tests/manual/blocks.awk "${@:3}"
)

list_blocks() { grep '^[^#]' "${abs_top_srcdir:?}/tests/manual/blocks.tsv"; }

# from_manual NAME prints that block, and notes its name in the file $blocks_used if there is one.
from_manual() {
	local name file text

	while IFS=$'\t' read -r name file text _; do
		[[ $name == "$1" ]] || continue
		echo "$name" >>"${blocks_used:-/dev/null}"
		find_blocks text "$text" "$file"
		return
	done < <(list_blocks)
	echo "blocks.tsv has no $1" >&2
	return 1
}

# follow NAME [COMMAND...] runs that block in a shell, through the command if any. It has
# $patience seconds.
follow() {
	local block
	block=$(from_manual "$1") && "${@:2}" timeout "${patience:-180}" bash -e -o pipefail -c "$block"
}
