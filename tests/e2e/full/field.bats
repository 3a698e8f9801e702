#!/usr/bin/env bats
# The crowded cases of ../field.bats at their full size, a real time limit, and MIOpen's default find mode.

load ../common
load ../outcome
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

@test "in MIOpen's default find mode, two runs make a cache that passes strict" {
	for _ in 1 2; do
		step "$P" env MIOPEN_FIND_MODE=default convs 0 1
	done
	step "$S" env MIOPEN_FIND_MODE=default convs 0 1
	assert_warm
}
