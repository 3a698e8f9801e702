#!/usr/bin/env bats
# The man pages have an entry for all that the program knows. No cluster is needed.
# shellcheck disable=SC2154

load common
load packages

setup_file() { :; }
setup() { :; }
teardown() { :; }

# entries PAGE HEADING-REGEX: the first word of each tagged paragraph under the headings that match.
entries() {
	sed 's/\\-/-/g' "$REPO/man/$1" |
		awk -v heading="^[.]S[HS] ($2)\$" '/^\.S[HS] / { on = $0 ~ heading } on && tagged { print $2 } { tagged = /^\.TP/ }' |
		sort -u
}

# choices ARGUMENT...: the words that the command offers in place of a wrong one, in "; use a, b or c".
choices() {
	"$BUILD/miopen-cache" "$@" 2>&1 | sed -E 's/.*; use ([^;]*).*/\1/; s/, | or /\n/g' | sort
}

@test "miopen-cache(1) has every command, each with its flags and no others" {
	local command
	assert_equal "$(sed -n 's/^\.SS //p' "$REPO/man/miopen-cache.1" | sort)" "$(known_commands | sort)"
	for command in $(known_commands); do
		assert_equal "$command: $(entries miopen-cache.1 "OPTIONS|$command" | grep '^--[a-z]')" \
			"$command: $({ known_flags "$command" && printf '%s\n' --help --version; } | sort -u)"
	done
}

@test "miopen-cache.conf(5) has every key" {
	assert_equal "$(entries miopen-cache.conf.5 'KEYS .*')" "$(choices status --config <(echo wrong=1))"
}

@test "spank-miopen(8) has every mode" {
	assert_equal "$(entries spank-miopen.8 MODES)" "$(choices run --config /dev/null --mode wrong -- true)"
}
