# shellcheck shell=bash disable=SC2154
# For tests of several workers, or several builds, in one task.

# assert_caches COUNT: the output's lines "cache=PATH" name so many different caches.
assert_caches() {
	local count
	count=$(grep -o 'cache=/[^ ]*' <<<"$output" | sort -u | wc -l)
	[[ $count == "$1" ]] || fail "expected $1 different caches, not $count, in:" "$output"
}

# assert_saved COUNT: the report says that just what so many shapes make was saved.
assert_saved() {
	assert_lines 1 "saved $(kernels_for "$1") kernels?, $(find_records_for "$1") find records? to "
	refute_output "not published"
}

# assert_stored_builds [TREE]...: the store has entries of these builds and of no other, and is sound.
assert_stored_builds() {
	local tree
	assert_equal "$(find "$STORE" -name '*.seg' -printf '%h\n' | sed 's|.*/||' | sort -u)" \
		"$(for tree; do build_id_of "$tree"; done | sort)"
	as_user alice miopen-cache verify >/dev/null
}
