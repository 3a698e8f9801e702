# shellcheck shell=bash disable=SC2154,SC2016
# What a step said and what it left in the store. A file that loads this has its store verified after each test.

# step SRUN-ARGUMENT...: alice's srun, which must succeed. Sets $output.
step() {
	run -0 as_user alice srun "$@"
}

# script_step OPTION SCRIPT [ARGUMENT]...: one task, under set -e. The script may call `watched`.
script_step() {
	step "$1" sh -ec "$WATCHED; $2" sh "${@:3}"
}

# failing_step SRUN-ARGUMENT...
failing_step() {
	run ! as_user alice srun "$@"
}

# assert_said TEXT...: we said one line, and it contains each TEXT.
assert_said() {
	local text
	assert_lines 1 '^miopen-cache:' || return
	for text; do
		output=$(grep '^miopen-cache:' <<<"$output") assert_output "$text" || return
	done
}

assert_silent() {
	assert_lines 0 'miopen-cache:'
}

# shapes COUNT: how a report spells what so many shapes make, such as "2 kernels, 2 find records".
shapes() {
	local kernels records
	kernels=$(kernels_for "$1") records=$(find_records_for "$1")
	echo "$kernels kernel$( ((kernels == 1)) || echo s), $records find record$( ((records == 1)) || echo s)"
}

# stored SUFFIX [TREE|STANDIN]: the number of entries in $STORE's files of that suffix, of one build or of all.
stored() {
	local build=
	[[ -z ${2-} ]] || build=$(build_id_of "$2") || return
	"$REPO/tests/tools/read-store" "$STORE" | awk -v suffix="$1" -v build="$build" '
		/^[^ ]/ { counts = $3 ~ suffix "$" && (build == "" || $2 == build); next }
		{ n += counts }
		END { print n + 0 }'
}

assert_nothing_stored() {
	assert_equal "$(stored '')" 0
}

# store_is_sound USER STORE
store_is_sound() {
	as_user "$1" miopen-cache verify --store "$2"
}

teardown() {
	end_test && { [[ ! -e $STORE ]] || store_is_sound alice "$STORE"; }
}
