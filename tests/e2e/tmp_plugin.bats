#!/usr/bin/env bats
# Another plugin gives each job a /tmp of its own.
# shellcheck disable=SC2016

load common
load verified_store

IN_PRIVATE_TMP='test ! -e /tmp/of-the-node; test -d "$MIOPEN_USER_DB_PATH"; convs 0 1'

@test "a plugin before ours gives the job its own /tmp" {
	add_plugin privatetmp before
	touch "$(node_tmp n1)/of-the-node"
	cold_then_warm "$OLD" srun -w n1 "$P" sh -ec "$IN_PRIVATE_TMP"
	wait_for_jobs
	refute grep miopen-cache: "$MC_DIR/log/n1.log"
}

@test "a plugin after ours gives the job its own /tmp" {
	add_plugin privatetmp after
	touch "$(node_tmp n1)/of-the-node"
	cold_then_warm "$OLD" srun -w n1 "$P" sh -ec "$IN_PRIVATE_TMP"
	wait_for_jobs
	refute grep miopen-cache: "$MC_DIR/log/n1.log"
}

@test "what a killed agent left is saved from the job's own /tmp" {
	add_plugin privatetmp after
	background job as_user alice srun -w n1 "$P,checkpoint=0" convs --wait-after end 0 1
	wait_at_gate end
	signal KILL "$(agent_pid n1)"
	open_gate end
	await job
	assert_equal "$status" 0
	step "$R" convs 0 1
	assert_warm
}
