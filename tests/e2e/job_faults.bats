#!/usr/bin/env bats
# Jobs that end badly, or are signalled on the way.
# shellcheck disable=SC2016

load common

@test "scancel: what the real MIOpen compiled is saved" {
	submit alice -w n1 "$P" --wrap 'srun convs --wait-after end 0 2'
	wait_at_gate end
	as_user alice scancel "$JOB"
	await_job
	assert_equal "$JOB_STATE" CANCELLED
	refute_output 'no task here used'
	wait_until is_clean
	capture -0 as_user alice srun -w n2 "$R" convs 0 2
	assert_warm
}

@test "scancel of a job that ignores SIGTERM, in its batch step and on two nodes" {
	submit alice -N2 "$P" --wrap 'trap "" TERM; standin --keep-open --wait-after end 0 2 &
		srun sh -c "trap \"\" TERM; exec standin --keep-open --wait-after end \$((2 + 2 * SLURM_PROCID)) 2"'
	wait_at_gate end 3
	as_user alice scancel "$JOB"
	wait_for_jobs
	wait_until is_clean
	assert_stored 0 6
}

@test "scancel --signal=KILL, of a job and of a step" {
	first=0
	for step in '' .0; do
		submit alice -w n1 "$P" --wrap "srun standin --keep-open --wait-after end$first $first 2"
		wait_at_gate "end$first"
		as_user alice scancel --signal=KILL "$JOB$step"
		wait_for_jobs
		wait_until is_clean
		assert_stored "$first" 2
		first=$((first + 2))
	done
}

@test "a requeued job is warm" {
	submit alice -w n1 --requeue "$P" --wrap 'srun convs --wait-after end 0 2'
	wait_at_gate end
	as_user root scontrol requeue "$JOB"
	wait_until job_is PENDING
	wait_until is_clean
	open_gate end
	# Slurm holds a requeued job back until its old credential has expired.
	as_user root scontrol update "job=$JOB" StartTime=now ReqNodeList=n2
	await_job
	assert_equal "$JOB_STATE" COMPLETED
	output=$(grep shapes= <<<"$output" | sed 1d)
	assert_warm
}

@test "a task that crashes keeps its exit status, and its kernels are saved" {
	background step as_user alice srun -w n1 "$P" sh -c 'ulimit -c 0; exec convs --wait-after end 0 2'
	wait_at_gate end
	signal SEGV "$(gate_pids end)"
	await step
	assert_equal "$status" 139
	assert_said "saved $(kernels_for 2) kernels"
	capture -0 as_user alice srun -w n2 "$R" convs 0 2
	assert_warm
}

@test "a program that cannot be started, and one that outlives its task, leave nothing" {
	as_user alice sh -c 'echo "#!/no/such/shell" >broken; chmod +x broken'
	capture ! as_user alice srun -w n1 -n2 "$P" ./broken
	wait_until is_clean
	capture -0 as_user alice srun -w n1 "$P" sh -c 'standin --wait-after end 0 2 >/dev/null 2>&1 &
		until [ -e end.waiting ]; do sleep 0.05; done'
	assert_said 'saved 2 kernels'
}

@test "SIGUSR1, suspend and resume do not disturb the agents" {
	learn 0 2
	submit alice -w n1 "$P" <<-'END'
		#!/bin/bash
		trap 'touch batch-signalled' USR1
		srun bash -c 'trap "touch step-signalled" USR1; (trap "" USR1; gate start) & until wait; do :; done
			standin 0 3' &
		until wait; do :; done
	END
	wait_at_gate start
	agents=$(agent_pids n1)
	assert_equal "$(wc -l <<<"$agents")" 2
	as_user alice scancel --signal=USR1 "$JOB"
	wait_until test -e step-signalled
	as_user alice scancel --signal=USR1 --batch "$JOB"
	wait_until test -e batch-signalled
	as_user root scontrol suspend "$JOB"
	wait_until on_node n1 grep -q 'State:.T' "/proc/$(gate_pids start)/status"
	as_user root scontrol resume "$JOB"
	open_gate start
	await_job
	assert_counts compiled=1 cached=2
	assert_said "$(loaded 2 1)" "saved $(shapes 1) to [^;]*\$"
}

@test "a restart of slurmd disturbs nothing" {
	learn 0 2
	background step as_user alice srun -w n1 "$P" standin --wait-before start 0 3
	wait_at_gate start
	restart_slurmd n1
	open_gate start
	await step
	assert_said "$(loaded 2 1)" "saved 1 kernel"
}
