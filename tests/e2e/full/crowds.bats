#!/usr/bin/env bats
# The crowded cases of ../crowds.bats at their full size, and a real time limit.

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

@test "eight workers in each task are saved and then warm" {
	workers_in_one_task 8 8
}
