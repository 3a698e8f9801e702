# shellcheck shell=bash disable=SC2154
# What a store holds.

# stored SUFFIX [TREE|STANDIN]: the number of entries in $STORE's files of that suffix, of one build or of all.
# Prints nothing if the store cannot be read.
stored() {
	local build='' listing=''
	[[ -z ${2-} ]] || build=$(build_id_of "$2") || return
	[[ ! -e $STORE ]] || listing=$("$REPO/tests/tools/read-store" "$STORE") || return
	awk -v suffix="$1" -v build="$build" '
		/^[^ ]/ { counts = $3 ~ suffix "$" && (build == "" || $2 == build); next }
		{ n += counts }
		END { print n + 0 }' <<<"$listing"
}

# has_stored SUFFIX COUNT
has_stored() {
	assert_equal "$(stored "$1")" "$2"
}

assert_nothing_stored() {
	has_stored '' 0
}

remove_store() {
	await_bookkeeping && rm -rf "$STORE"
}

# assert_stored_builds [TREE]...: the store has entries of these builds and of no other, and is sound.
assert_stored_builds() {
	local tree
	assert_equal "$(find "$STORE" -name '*.seg' -printf '%h\n' | sed 's|.*/||' | sort -u)" \
		"$(for tree; do build_id_of "$tree"; done | sort)" && store_is_sound alice "$STORE" >/dev/null
}

# store_is_sound USER STORE
store_is_sound() {
	as_user "$1" miopen-cache verify --store "$2"
}

# segments FILE [STORE]: the paths of that cache file's segments.
segments() {
	find "${2:-$STORE}" -path "*/$1/*" -name '*.seg' 2>/dev/null | sort
}

has_segments() {
	[[ $(segments "$@") ]]
}

# flip_byte FILE OFFSET
flip_byte() {
	perl -e 'open F, "+<", $ARGV[0] or die; seek F, $ARGV[1], 0; read F, $b, 1; seek F, -1, 1; print F ~$b' "$@"
}

# entries_fingerprint: of the store without its bookkeeping, which every persist step that uses MIOpen changes.
entries_fingerprint() {
	find "$STORE" -name '*.seg' -exec md5sum {} + | sort | md5sum
}

# Entries are dated to the second.
await_next_second() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	wait_until sh -c 'test "$(date +%s)" -gt "$0"' "$(date +%s)"
}
