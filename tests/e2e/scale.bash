# shellcheck shell=bash disable=SC2154
# For the tests that count what a step costs.

# store_bytes STORE: of all its files, temporaries too.
store_bytes() {
	find "$1" -type f -printf '%s\n' | awk '{ n += $1 } END { print n }'
}

# assert_at_most VALUE LIMIT
assert_at_most() {
	(($1 <= $2)) || fail "$1 is more than $2"
}

# staged_bytes NODE: the space that steps hold on the node.
staged_bytes() {
	du -csB1 "$(node_tmp "$1")"/miopen-cache.* | awk 'END { print $1 }'
}
