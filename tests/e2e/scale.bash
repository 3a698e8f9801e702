# shellcheck shell=bash disable=SC2154
# For the tests that count what a step costs.

# store_bytes STORE: of all its files, temporaries too.
store_bytes() {
	find "$1" -type f -printf '%s\n' | awk '{ n += $1 } END { print n }'
}
