#!/usr/bin/env bats
# The man pages, and so the manual, have an entry for all that the program knows. No cluster is needed.
# shellcheck disable=SC2154

load common
load packages

setup_file() {
	make_in "$REPO" BUILD="$BATS_FILE_TMPDIR" man
}
setup() { :; }
teardown() { :; }

text_of() {
	sed 's/\\-/-/g' "$BATS_FILE_TMPDIR/man/$1"
}

# entries PAGE HEADING-REGEX: the words that are a paragraph of their own, under the headings that match.
entries() {
	text_of "$1" | sed -nE "/^[.]SH ($2)\$/,/^[.]SH (Keys|SEE ALSO)\$/ s/^(\\\\fB)+([a-z_]+)(\\\\f[RP])+\$/\\2/p" | sort -u
}

# choices ARGUMENT...: the words that the command offers in place of a wrong one, in "; use a, b or c".
choices() {
	"$BUILD/miopen-cache" "$@" 2>&1 | sed -E 's/.*; use ([^;]*).*/\1/; s/, | or /\n/g' | sort
}

@test "miopen-cache(1) has every command and every flag that is not a key" {
	local command flag keys page
	keys=$(choices status --config <(echo wrong=1))
	page=$(text_of miopen-cache.1)
	for command in $(known_commands); do
		assert grep -qE "^[.]SH (.* and )?$command( and .*)?\$" <<<"$page"
		for flag in $(known_flags "$command"); do
			grep -qx -- "${flag#--}" <<<"$keys" || grep -qE -- "$flag([^a-z-]|\$)" <<<"$page" || fail "$command $flag is missing"
		done
	done
}

@test "miopen-cache.conf(5) has every key" {
	assert_equal "$(entries miopen-cache.conf.5 'Keys .*')" "$(choices status --config <(echo wrong=1))"
}

@test "spank-miopen(8) has every mode" {
	assert_equal "$(entries spank-miopen.8 Modes)" "$(choices run --config /dev/null --mode wrong -- true)"
}
