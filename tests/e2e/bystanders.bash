# shellcheck shell=bash disable=SC2154
# For tests of programs that never use MIOpen, at a site where every job has a cache.

setup_file() {
	start_cluster -N 1
}

setup() {
	need_own_system
	begin_test
	site_config default=persist
	chmod 777 .
}

teardown() {
	[[ -n ${SLURM_ROOT-} ]] || end_test
}

# compile COMPILER PROGRAM SOURCE [FLAG]...: from tools/bystanders into $WORK.
compile() {
	"$1" -o "$2" "$REPO/tests/tools/bystanders/$3.c" "${@:4}" && chmod 755 "$2"
}

# What a step prints on each stream, and its status. Slurm's own line about a status comes at any moment.
observe() {
	capture --separate-stderr as_user alice "${VARIABLES[@]}" srun "$@"
	output=$(printf '%s\n' "$output" "-- standard error" "$stderr" "-- status $status" |
		sed -E "/^srun: error: .* Exited with exit code/d; ${BLUR-}")
}

# unnoticed TEXT SRUN-ARGUMENT...: the step prints TEXT, and the same as with the plugin off, and ends the same way.
# $VARIABLES is an array for its environment. $BLUR is a sed script for what differs on every run, such as addresses.
unnoticed() {
	local without
	observe --miopen-cache=off "${@:2}"
	assert_output "$1" || return
	without=$output
	observe "${@:2}"
	diff -u --label "without us: ${*:2}" --label "with us" <(echo "$without") <(echo "$output")
}

ADDRESSES='s/0x[0-9a-f]+/ADDRESS/g; s/==[0-9]+==/==PID==/g'
export ADDRESSES
