# shellcheck shell=bash disable=SC2154
# Assertions that say what they saw, and waiting. $output is that of the last `run` or `batch`.

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert COMMAND... and refute COMMAND...; a bare `! COMMAND` cannot fail a bats test.
assert() {
	"$@" || fail "failed: $*"
}

refute() {
	! "$@" || fail "should have failed: $*"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: $2" "but got:  $1"
}

# assert_at_most VALUE LIMIT
assert_at_most() {
	(($1 <= $2)) || fail "$1 is more than $2"
}

# assert_output TEXT: the output contains TEXT. Mind that "compiled=1" is also in "compiled=12".
assert_output() {
	[[ $output == *"$1"* ]] || fail "expected \"$1\" in:" "$output"
}

refute_output() {
	[[ $output != *"$1"* ]] || fail "did not expect \"$1\" in:" "$output"
}

# assert_lines COUNT REGEX: exactly COUNT lines of the output match the extended regular expression.
assert_lines() {
	local count
	count=$(grep -cE -- "$2" <<<"$output") || true
	[[ $count == "$1" ]] || fail "expected $1 lines that match /$2/, not $count, in:" "$output"
}

# assert_counts NAME=VALUE...: convs or standin has reported, and each of their lines has failed=0 and these values.
assert_counts() {
	local reports report pair
	reports=$(grep -o 'shapes=[0-9]* failed=.*' <<<"$output") || fail "no program reported in:" "$output" || return
	[[ $* == *failed=* ]] || set -- failed=0 "$@"
	while read -r report; do
		for pair; do
			[[ " ${report%$'\r'} " == *" $pair "* ]] || fail "expected $pair from each program in:" "$output" || return
		done
	done <<<"$reports"
}

# assert_warm [COUNT] and assert_cold [COUNT]: so many programs (1) reported, and none compiled, or found, a kernel.
# The stand-in also says when a kernel was another build's.
assert_warm() {
	assert_lines "${1:-1}" 'shapes=[0-9]+ failed=' && assert_counts compiled=0 && assert_lines 0 ' foreign=[1-9]'
}

assert_cold() {
	assert_lines "${1:-1}" 'shapes=[0-9]+ failed=' && assert_counts cached=0
}

# total NAME: the sum of a count, such as compiled, over the programs in the output.
total() {
	grep -o 'shapes=[0-9]* failed=.*' <<<"$output" | grep -oE "\<$1=[0-9]+" | awk -F= '{ n += $2 } END { print n }'
}

# wait_until COMMAND...: polls for up to $PATIENCE seconds; on failure shows what the last try printed.
wait_until() {
	local end=$((SECONDS + PATIENCE)) said centiseconds=5
	# bats' DEBUG trap costs more than most commands do, and what it records in a subshell is lost.
	until said=$(trap - DEBUG && "$@" 2>&1); do
		((SECONDS < end)) || fail "still false after $PATIENCE s: $*" "$said" || return
		sleep "${centiseconds}e-2"
		((centiseconds >= 20)) || centiseconds=$((centiseconds + 3))
	done
}

# not COMMAND...: for wait_until.
not() {
	! "$@"
}

# fingerprint DIR: changes when any name, mode or byte below DIR does.
fingerprint() {
	[[ -d $1 ]] || fail "no such directory: $1" || return
	await_bookkeeping || return
	(cd "$1" && find . -printf '%p %m\n' | sort && find . -type f -exec md5sum {} + | sort) | md5sum
}

# assert_caches COUNT: the output's lines "cache=PATH" name so many different caches.
assert_caches() {
	local count
	count=$(grep -o 'cache=/[^ ]*' <<<"$output" | sort -u | wc -l)
	[[ $count == "$1" ]] || fail "expected $1 different caches, not $count, in:" "$output"
}
