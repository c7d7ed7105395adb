# SPDX-License-Identifier: MIT
# Prints the blocks of code that have `text`, or with show=place their files and lines. It fails if
# there is none. A block is fenced in a page, and indented in a comment of an example.

function open_block() {
	place = FILENAME ":" FNR
	block = ""
}

function close_block() {
	if (text == "" || index(block, text)) {
		printf "%s", show == "place" ? place "\n" : block
		found = 1
	}
	place = ""
}

FILENAME ~ /\.[ch]$/ {
	if (sub(/^ \*     /, "")) {
		if (!place)
			open_block()
		block = block $0 "\n"
	} else if (place) {
		close_block()
	}
	next
}

# The calls' synopses are compiled all together, and need no names.
!place && /^# / { is_synopsis = FILENAME ~ /\.3\.scd$/ && $2 == "SYNOPSIS" }
is_synopsis { next }

/^[ \t]*```/ {
	if (place)
		close_block()
	else
		open_block()
	next
}

place { block = block $0 "\n" }

END { exit !found }
