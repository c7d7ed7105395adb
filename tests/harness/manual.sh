# SPDX-License-Identifier: MIT
# For test scripts that follow the manual.
# shellcheck shell=bash

# from_manual PAGE TEXT prints the block of code in doc/PAGE.md that has this text.
from_manual() {
	awk -v text="$2" -v RS='```[a-z]*\n' 'NR % 2 == 0 && index($0, text)' \
		"${abs_top_srcdir:?}/doc/$1.md" | grep .
}
