#!/usr/bin/env bats
# The faults that take long: a real time limit, and the agent killed at one moment after another.
# shellcheck disable=SC2016

load ../common

@test "a job that reaches its time limit saves what the real MIOpen compiled" {
	submit alice -w n1 -t 1 "$P" --wrap 'srun convs --wait-after end 0 2'
	await_job
	assert_equal "$JOB_STATE" TIMEOUT
	wait_until is_clean
	run -0 as_user alice srun -w n2 "$R" convs 0 2
	assert_warm
}

@test "a fill of 15 MB of find records is killed early, half-way and late" {
	# The kernels are spoilt on purpose: checking so many would take minutes.
	run -0 as_user alice srun -w n1 "$P" standin --bulk --damage garbage 0 70000
	assert_output '70000 find records'
	for piece in 1 8 15; do
		kill_inside_fill "$(find_file_of standin)" "$piece" 70000
		file=$(run_dir)/caches/0/$(find_file_of standin)
		assert test "$(stat -c %s "$file")" -gt 15000000
		assert_whole_lines "$file"
		open_gate end
		await step
		assert_equal "$status" 0
		assert test "$(total found)" -ge $(((piece - 1) * 4000)) -a "$(total found)" -lt 70000
	done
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
		assert test "$(total cached)" = 0 -o "$(total cached)" -ge 2
		end_trace
		wait_for_jobs
		wait_until is_clean
		grep -q 'killed by SIGKILL' trace || break
		kills=$((kills + 1))
	done
	assert test "$kills" -ge 10
	run -0 as_user alice miopen-cache verify
	assert_stored 0 "$count"
}

@test "the real MIOpen rolls back a fill that was killed" {
	run -0 as_user alice srun -w n1 "$P" convs 0 2
	background step as_user alice srun -w n1 "$R" convs-late --wait-before start 0 2
	wait_at_gate start
	dir=$(run_dir)
	# The copy is whole and its journal is still there.
	trace "$(agent_pid n1)" -P "/tmp/${dir##*/}/caches/0/$(kernel_file)" -e inject=ftruncate:signal=KILL:when=2
	open_gate start
	await step
	end_trace
	assert grep -q 'killed by SIGKILL' trace
	assert_equal "$status" 0
	assert_cold
	assert_said 'was killed or crashed'
}
