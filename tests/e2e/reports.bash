# shellcheck shell=bash disable=SC2154
# What the product says at the end of a step.

# assert_said REGEX...: we said one line, and each extended regular expression matches a part of it.
assert_said() {
	local regex
	assert_lines 1 'miopen-cache:' || return
	for regex; do
		assert_lines 1 "miopen-cache: .*($regex)" || return
	done
}

assert_silent() {
	assert_lines 0 'miopen-cache:'
}

# counted COUNT NOUN: such as "1 kernel" or "2 kernels".
counted() {
	echo "$1 $2$( (($1 == 1)) || echo s)"
}

# loaded LOADED [COMPILED]: how a report starts when so many shapes came from the cache, and so many (0) did not.
loaded() {
	echo "loaded $(counted "$(kernels_for "$1")" kernel) from the cache, compiled $(kernels_for "${2:-0}")"
}

# compiled COUNT: what it says instead when none came from the cache, such as "compiled 2 kernels".
compiled() {
	echo "compiled $(counted "$(kernels_for "$1")" kernel)"
}

# shapes COUNT: what so many shapes make, such as "2 kernels, 2 find records".
shapes() {
	echo "$(counted "$(kernels_for "$1")" kernel), $(counted "$(find_records_for "$1")" 'find record')"
}

# assert_saved COUNT: the report says that just what so many shapes make was saved.
assert_saved() {
	assert_lines 1 "saved $(shapes "$1") to " && refute_output "not published"
}
