#!/usr/bin/env bats
# The product under proctrack/cgroup and task/cgroup, which kill every member of a step and wait for it.
# shellcheck disable=SC2016

load ../e2e/common

setup_file() {
	start_cluster -g -c SelectTypeParameters=CR_CPU_Memory -c DefMemPerCPU=200 -c UnkillableStepTimeout=30
}

cgroup_of() {
	on_node login cat "/proc/$1/cgroup"
}

@test "the main job: cold and saved, then warm on both nodes" {
	batch alice -N2 --ntasks-per-node=2 "$P" --wrap 'srun sh -c "standin \$((2 * SLURM_PROCID)) 2"'
	assert_cold 4
	assert_output 'saved 4 kernels, 4 find records'
	batch bob -N2 -n4 "$R" --wrap 'srun standin 0 8'
	assert_warm 4
}

@test "the agent is outside the job's cgroup, and the task is inside" {
	submit alice -w n1 "$P" --wrap 'srun standin --wait-after end 0 1'
	wait_at_gate end
	capture -0 cgroup_of "$(gate_pids end)"
	assert_lines 1 'n1_slurmstepd.scope/[^/]+/step_0/'
	agents=$(agent_pids n1)
	assert_equal "$(wc -l <<<"$agents")" 2
	for agent in $agents; do
		assert_equal "$(cgroup_of "$agent")" 0::/system.slice/n1_slurmstepd.scope/miopen-cache
		assert_equal "$(on_node login cat "/proc/$agent/oom_score_adj")" 0
	done
	# Its user cannot follow it there.
	capture ! on_node_as n1 alice sh -c 'echo 0 >/sys/fs/cgroup/system.slice/n1_slurmstepd.scope/miopen-cache/cgroup.procs'
	assert_output 'Permission denied'
}

@test "a helper that cannot leave the job's cgroup says so, and the step runs without the cache" {
	local ours=/sys/fs/cgroup/system.slice/n2_slurmstepd.scope/miopen-cache
	# A cgroup that hands a controller down takes no process.
	on_node n2 sh -ec 'mkdir -p "$0"; echo +memory >"$0/cgroup.subtree_control"' $ours
	capture as_user alice srun -w n2 "$P" standin 0 1
	on_node n2 sh -c 'echo -memory >"$0/cgroup.subtree_control"' $ours
	assert_equal "$status" 0
	assert_counts
	assert_said "cannot leave the job's cgroup for $ours: Device or resource busy; this step runs without the cache"
	assert_nothing_stored
}

@test "scancel, also with SIGKILL for the whole cgroup, saves what was compiled" {
	first=0
	for how in --quiet --signal=KILL; do
		submit alice -w n1 "$P" --wrap "srun standin --keep-open --wait-after end$first $first 2"
		wait_at_gate "end$first"
		as_user alice scancel "$how" "$JOB"
		wait_for_jobs
		assert_stored "$first" 2
		first=$((first + 2))
	done
}

@test "an out-of-memory kill saves what was compiled" {
	submit alice -w n1 --mem=50 "$P" --wrap 'standin 0 3; exec dd if=/dev/zero of=/dev/null bs=200M count=1'
	await_job
	assert_equal "$JOB_STATE" OUT_OF_MEMORY
	assert_said 'saved 3 kernels, 3 find records'
	assert_stored 0 3
}

@test "a process that hangs on the store keeps no step from ending, and drains no node" {
	use_faulty_store deadline=5
	# With live sharing, the entries could be in the store before it hangs.
	submit alice -w n1 "$P,share=node" --wrap 'srun standin --wait-after end 0 2'
	wait_at_gate end
	faults hang
	open_gate end
	await_job
	assert_equal "$JOB_STATE" COMPLETED
	assert_said 'did not answer in time.*wait on this node'
	stuck=$(pids_of miopen-store)
	# It is beyond even SIGKILL, which is what makes Slurm drain a node.
	signal KILL "$stuck"
	capture -0 as_user alice srun -w n1 "$P" standin 2 1
	assert_said 'has not answered an earlier request'
	wait_for_jobs
	nodes_are_idle
	assert_equal "$(cgroup_of "$stuck")" 0::/system.slice/n1_slurmstepd.scope/miopen-cache
	assert_equal "$(on_node n1 find /sys/fs/cgroup -name 'job_*' -o -name 'step_*')" ''

	faults none
	site_config "store=$FAULTY/cache"
	wait_until not pids_of miopen-store
	capture -0 as_user alice srun -w n1 "$P" true
	assert_stored 0 3
}
