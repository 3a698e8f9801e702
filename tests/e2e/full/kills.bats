#!/usr/bin/env bats
# The faults that take long: a real time limit, and the agent killed at one moment after another.
# shellcheck disable=SC2016

load ../common

@test "a job that reaches its time limit saves what the real MIOpen compiled" {
	submit alice -w n1 -t 1 "$P" --wrap 'srun convs --wait-after end 0 2'
	await_job
	assert_equal "$JOB_STATE" TIMEOUT
	wait_until is_clean
	capture -0 as_user alice srun -w n2 "$R" convs 0 2
	assert_warm
}

@test "the agent is killed at one turn of its loop after another: the program runs, and the store stays sound" {
	learn 0 2
	count=2 kills=0
	for ((turn = 1; ; turn += 1 + turn / 10)); do
		rm -f start start.waiting
		background step as_user alice srun -w n1 "$P" standin --wait-before start --tune "A:$turn" 0 $((++count))
		wait_at_gate start
		trace "$(agent_pid n1)" -e trace=poll,ppoll -e "inject=poll,ppoll:signal=KILL:when=$turn"
		open_gate start
		await step
		assert_equal "$status" 0
		assert_counts foreign=0
		assert test "$(total cached)" = 0 -o "$(total cached)" = $((count - 1))
		end_trace
		wait_for_jobs
		wait_until is_clean
		grep -q 'killed by SIGKILL' trace || break
		kills=$((kills + 1))
	done
	assert test "$kills" -ge 5
	capture -0 as_user alice miopen-cache verify
	assert_stored 0 "$count"
}
