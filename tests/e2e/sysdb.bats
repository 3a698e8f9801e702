#!/usr/bin/env bats
# A system directory with its .kdb, staged once for each job and node.
# shellcheck disable=SC2016

load common
load verified_store

# A .kdb is a user's kernel database under another name. This one is in WAL mode, as some were shipped.
setup_file() {
	start_cluster
	begin_test
	as_user alice MIOPEN_USER_DB_PATH=/tmp/made MIOPEN_CUSTOM_CACHE_DIR=/tmp/made convs 0 2
	cp "$(node_tmp login)/made/$(kernel_file)" "$BATS_FILE_TMPDIR/kdb"
	assert_equal "$(sqlite3 "$BATS_FILE_TMPDIR/kdb" 'PRAGMA journal_mode=WAL')" wal
	cd /
}

setup() {
	begin_test
	DIR=$WORK/system KDB=$(kernel_file | sed s/ukdb/kdb/)
	install -D -m 444 "$BATS_FILE_TMPDIR/kdb" "$DIR/$KDB"
	install -m 444 /dev/null "$DIR/other.model"
	chmod 755 "$DIR"
	SYSDB=sysdb=$DIR,library=$(library_of "$OLD")
}

staged_copies() {
	find "$(node_tmp "$1")" -name "$KDB" -type f
}

@test "a .kdb in WAL mode warms every task from one read-only copy a node" {
	before=$(fingerprint "$DIR")
	background job as_user alice srun -N2 --ntasks-per-node=2 "$R,$SYSDB" sh -ec 'cd "$MIOPEN_SYSTEM_DB_PATH"
		test -e other.model -a ! -w . -a ! -w "$1"; cd "$OLDPWD"; convs --wait-after end 0 2' sh "$KDB"
	wait_at_gate end 4
	assert_equal "$(staged_copies n1 | wc -l) $(staged_copies n2 | wc -l)" '1 1'
	open_gate end
	await job
	assert_warm 4
	assert_said "$(loaded 4)"
	assert_equal "$(fingerprint "$DIR")" "$before"
}

@test "the steps of a job share one copy, which goes with the job" {
	show='stat -c copy=%n:%i:%Z "$MIOPEN_SYSTEM_DB_PATH"/*.kdb'
	echo "$show" >show
	batch alice -w n1 -n2 "$R,$SYSDB" --wrap 'set -e; sh show; srun sh show; srun sh -c "sh show; convs 0 2"'
	assert_warm 2
	assert_lines 5 '^copy=/tmp/miopen-cache\.'
	assert_equal "$(grep ^copy= <<<"$output" | sort -u | wc -l)" 1
	wait_for_jobs
	assert_equal "$(staged_copies n1)" ''
}

@test "only what the .kdb lacks is compiled and saved" {
	step "$P,$SYSDB" convs 0 3
	assert_counts cached=2 compiled=1
	assert_equal "$(stored ukdb)" "$(kernels_for 1)"
	step "$R,$SYSDB" convs 0 3
	assert_warm
}

@test "strict passes on the .kdb and an empty store, and fails beyond it" {
	step "$S,$SYSDB" convs 0 2
	assert_warm
	refute_output 'ran cold'
	failing_step "$S,$SYSDB" convs 2 1
	assert_output 'this kernel is not in the store'
}

@test "tasks get the original directory when it cannot be staged" {
	truncate -s 2M "$DIR/large.model"
	chmod u+w "$DIR/$KDB"
	sqlite3 "$DIR/$KDB" 'PRAGMA journal_mode=DELETE'
	site_config max_stage=1M
	step -n2 -N1 "$R,$SYSDB" sh -ec 'echo "system=$MIOPEN_SYSTEM_DB_PATH"; convs 0 2'
	assert_warm 2
	assert_lines 2 "^system=$DIR$"
	assert_said 'could not be staged' max_stage
}

@test "a program with another build than library names gets none of the .kdb, is told so, and saves its own" {
	failing_step "$S,$SYSDB" env MIOPEN_TEST_ROOT="$THIRD" convs 0 1
	assert_output 'ended the program'
	step "$P,$SYSDB" env MIOPEN_TEST_ROOT="$THIRD" convs 0 1
	assert_cold
	assert_said 'left out sysdb' 'not the one that library names'
	assert_stored_builds "$THIRD"
}

@test "the user's own system directory is never hidden by the store's kernels" {
	chmod u+w "$DIR/$KDB"
	sqlite3 "$DIR/$KDB" 'PRAGMA journal_mode=DELETE'
	step "$P" convs 2 1
	step "$R" env MIOPEN_SYSTEM_DB_PATH="$DIR" convs 0 3
	assert_warm
}

@test "sysdb without library is refused at once" {
	failing_step "$R,sysdb=$DIR" touch started
	assert_said sysdb library
	refute test -e started
}

@test "a user's MIOPEN_SYSTEM_DB_PATH is left alone without sysdb, and comes back in an inner step" {
	capture -0 as_user alice MIOPEN_SYSTEM_DB_PATH=/mine srun "$P,report=quiet" printenv MIOPEN_SYSTEM_DB_PATH
	assert_equal "$output" /mine
	capture -0 as_user alice MIOPEN_SYSTEM_DB_PATH=/mine srun "$R,$SYSDB,report=quiet" \
		srun --overlap --miopen-cache=off printenv MIOPEN_SYSTEM_DB_PATH
	assert_equal "$output" /mine
}

@test "miopen-cache run stages it too" {
	capture -0 as_user alice miopen-cache run --sysdb "$DIR" --library "$(library_of "$OLD")" -- convs 0 2
	assert_warm
}
