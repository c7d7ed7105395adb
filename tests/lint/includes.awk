# SPDX-License-Identifier: MIT
# Checks that includes run one way. A layer may include itself, and the layers listed for it.

BEGIN {
	below["base"] = ""
	below["proto"] = "base"
	below["lib"] = "base proto public"
	below["public"] = ""
	below["client"] = "base public"
	below["daemon/device"] = "base proto public"
	below["daemon/worker"] = "base proto public daemon/device"
	below["daemon/supervisor"] = "base proto"
	below["doc"] = "public"
}

function layer_of(path, parts) {
	if (path ~ /^(lib\/)?verbsd\//)
		return "public"
	split(path, parts, "/")
	return parts[1] == "daemon" ? "daemon/" parts[2] : parts[1]
}

function complain(reason) {
	printf "%s:%d: %s\n", FILENAME, FNR, reason
	failed = 1
}

FILENAME !~ /^tests\// && /^[ \t]*#[ \t]*include[ \t]*("|<(verbsd|base|proto|lib|client|daemon)\/)/ {
	split($0, fields, /["<>]/)
	from = layer_of(FILENAME)
	# An example is built where it is installed, with only its neighbours.
	if (from == "doc" && fields[2] !~ /\//)
		next
	to = layer_of(fields[2])
	if (!(from in below))
		complain(from " is in no layer: add it to tests/lint/includes.awk")
	else if (fields[2] !~ /\// || fields[2] ~ /\.\./)
		complain("write the include from the top of the tree")
	else if (from != to && index(" " below[from] " ", " " to " ") == 0)
		complain(from " may not include " to)
}

END { exit failed }
