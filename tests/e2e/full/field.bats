#!/usr/bin/env bats
# The crowded cases of ../field.bats at their full size, a real time limit, builds in quick succession, and MIOpen's
# default find mode.
# shellcheck disable=SC2016 # the tasks' shells expand these

load ../common
load ../verified_store
load ../crowds

setup_file() {
	start_cluster -N 4
}

@test "eight jobs that run at once share one store without an SQLite error" {
	jobs_at_once 8 8
}

@test "a job that reaches its time limit warms the next ones" {
	submit alice -N2 -t1 "$P" --wrap "srun sh -c 'convs 0 20; sleep 600'"
	await_job
	assert_equal "$JOB_STATE" TIMEOUT
	assert_lines 2 'shapes=20 failed=0'
	warm_chain 20
}

@test "four workers under miopen-cache exec save twenty shapes" {
	workers_with_exec 5
}

@test "sixteen ranks on four nodes leave one find record for each shape" {
	ranks_on_four_nodes 16 4
}

@test "eight workers in each task share its cache" {
	workers_in_one_task 8 8
}

# The agent has only the time that the second library takes to load, so this can fail on an overloaded machine.
@test "three builds with no pause between them each load and save only their own" {
	each='for tree; do MIOPEN_TEST_ROOT=$tree convs 0 $0; done'
	step "$P" sh -ec "$each" 1 "$OLD" "$THIRD" "$NEW"
	assert_cold 3
	assert_said "saved $(shapes 3)"
	step "$P" sh -ec "$each" 2 "$NEW" "$THIRD" "$OLD"
	assert_lines 3 " compiled=$(kernels_for 1) cached=$(kernels_for 1) "
	for tree in "$OLD" "$THIRD" "$NEW"; do
		assert_equal "$(stored ukdb "$tree")" "$(kernels_for 2)"
	done
}

@test "in MIOpen's default find mode, two runs make a cache that passes strict" {
	for _ in 1 2; do
		step "$P" env MIOPEN_FIND_MODE=default convs 0 1
	done
	step "$S" env MIOPEN_FIND_MODE=default convs 0 1
	assert_warm
}
