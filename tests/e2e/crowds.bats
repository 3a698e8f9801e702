#!/usr/bin/env bats
# Many jobs, ranks and workers on one store, as users of MIOpen have met them.
# shellcheck disable=SC2016
# bats file_tags=slow

load common
load verified_store
load crowds

setup_file() {
	start_cluster -N 4
}

@test "jobs that run at once share one store without an SQLite error" {
	jobs_at_once 4 2
}

@test "a job that is cut off warms the next ones, whatever their task count" {
	submit alice -N2 "$P" --wrap "srun sh -c 'convs 0 2; gate never'"
	wait_at_gate never 2
	as_user alice scancel "$JOB"
	wait_for_jobs
	warm_chain 2
}

@test "ranks on four nodes leave one find record for each shape" {
	ranks_on_four_nodes 4 1
}

@test "the workers of one task find their directory made, and a whole cache in it" {
	workers_in_one_task 2 1
}
