#!/usr/bin/env bats
# Faults that pass, or that meet the agent half-way through something else.
# shellcheck disable=SC2016

load common

setup_file() {
	start_cluster -c UnkillableStepTimeout=8
}

pipe_is_full() {
	on_node login ps -C yes -o stat= | grep -q ^S
}

@test "a job whose standard error nobody reads does not drain its node" {
	mkfifo -m 666 stalled
	exec {reader}<>stalled
	submit alice -w n1 "$P" -e "$WORK/stalled" --wrap 'standin 0 1; yes >&2'
	wait_until pipe_is_full
	as_user alice scancel "$JOB"
	wait_for_jobs
	exec {reader}<&-
	assert nodes_are_idle
	run -0 as_user alice srun "$R" standin 0 1
	assert_warm
}

@test "an agent that cannot start a process gives no build another's kernels" {
	run -0 as_user alice srun "$P" standin 0 3
	background job as_user alice srun -w n1 "$P" sh -c 'standin 0 3; gate next; standin-twin 0 3; gate end'
	wait_at_gate next
	on_node_as login alice prlimit --pid "$(agent_pid n1)" --nproc=1:
	open_gate next
	wait_at_gate end
	on_node_as login alice prlimit --pid "$(agent_pid n1)" --nproc=1000:
	open_gate end
	await job
	assert_counts foreign=0
	run -0 as_user alice srun "$R" standin-twin 0 3
	assert_counts foreign=0
}

@test "recovery leaves the directory of a step that has lost its agent but still runs" {
	run -0 as_user alice srun "$P" standin 0 1
	background job as_user alice srun -w n1 "$S" sh -c 'gate next; standin 5 1'
	wait_at_gate next
	wait_until test -s "$(run_dir)/work/tasks"
	signal KILL "$(agent_pid n1)"
	wait_until not agent_pids n1
	run -0 as_user alice srun -w n1 "$P" true
	open_gate next
	await job
	assert test "$status" -ne 0
	assert_output 'this kernel is not in the store'
}

work_changed_since() {
	[[ $(stat -c %y "$(run_dir)/work") != "$1" ]]
}

@test "a checkpoint that cannot write on the node loses nothing" {
	need_root
	background job as_user alice srun -w n1 "$P,checkpoint=1" sh -c \
		'chmod 500 $MIOPEN_CACHE_RUN/outbox; standin 0 3; gate mend; chmod 700 $MIOPEN_CACHE_RUN/outbox'
	wait_at_gate mend
	# The collector has tried once it has made a segment and removed it again.
	wait_until work_changed_since "$(stat -c %y "$(run_dir)/work")"
	open_gate mend
	await job
	assert_output 'saved 3 kernels, 3 find records'
	refute_output 'could not'
}

is_fetching() {
	compgen -G "$(run_dir)/work/image.*"
}

@test "a step that ends during a fetch from a slow store still saves" {
	mount_faulty
	site_config "store=$FAULTY/cache" deadline=20
	run -0 as_user alice srun "$P" standin-new 0 1
	background job as_user alice srun -w n1 "$P" sh -c \
		'NOGPU_CUS=104 standin 0 3; gate next; standin-new 0 1 & gate end; kill -KILL $!'
	wait_at_gate next
	# The save takes some 300 operations, which must fit well into the deadline.
	faults latency=15
	open_gate next
	wait_until is_fetching
	open_gate end
	await job
	assert_output 'saved 3 kernels, 3 find records'
}

@test "a program's last file is saved, although it ends while the agent is looking for it" {
	need_root
	background job as_user alice srun -w n1 "$P" sh -ec 'standin --compile-ms 3000 0 1 & echo $! >program; wait; gate end'
	wait_until vouched_for 1
	signal STOP "$(<program)"
	# Holds the agent at its next look at the program, until the tracer ends.
	trace "$(agent_pid n1)" -P "/proc/$(<program)/stat" -e trace=openat -e inject=openat:delay_enter=60000000
	cat "$(run_dir)/caches/0/$(kernel_file)" >/dev/null
	wait_until grep -q openat trace
	signal CONT "$(<program)"
	wait_at_gate end
	end_trace
	open_gate end
	await job
	assert_output 'saved 1 kernel, 1 find record'
}
