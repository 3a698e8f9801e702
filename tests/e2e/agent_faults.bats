#!/usr/bin/env bats
# The death of our own processes and of slurmstepd, and nodes that lack what we need.
# shellcheck disable=SC2016

load common

# stepd_of PID: the slurmstepd of that task.
stepd_of() {
	on_node login ps -o ppid= -p "$1" | tr -d ' '
}

@test "the agent is killed before MIOpen starts: the real MIOpen runs cold" {
	run -0 as_user alice srun "$P" convs 0 1
	background step as_user alice srun -w n1 "$P" convs-late --wait-before start 0 1
	wait_at_gate start
	signal KILL "$(agent_pid n1)"
	open_gate start
	await step
	assert_equal "$status" 0
	assert_cold
	assert_said 'agent ended early'
}

@test "the agent is killed while MIOpen waits for it" {
	learn 0 2
	background step as_user alice srun -w n1 "$R" standin --wait-before start 0 2
	wait_at_gate start
	agent=$(agent_pid n1)
	signal STOP "$agent"
	open_gate start
	wait_until on_node n1 grep -q BREAKING /proc/locks
	signal KILL "$agent"
	await step
	assert_equal "$status" 0
	assert_cold
}

@test "the agent is killed after MIOpen's work: a fresh helper saves it" {
	background step as_user alice srun -w n1 "$P" standin --wait-after end 0 3
	wait_at_gate end
	wait_until vouched_for 2
	signal KILL "$(agent_pid n1)"
	open_gate end
	await step
	assert_equal "$status" 0
	assert_said 'saved 3 kernels, 3 find records.*agent ended early'
	assert_stored 0 3
}

@test "what is written after the agent's death is not published, as it may be another build's" {
	background step as_user alice srun -w n1 "$P" sh -c 'standin --wait-after next 0 2; standin-twin 2 2'
	wait_at_gate next
	wait_until vouched_for 2
	signal KILL "$(agent_pid n1)"
	open_gate next
	await step
	assert_said 'not published, as nobody saw which MIOpen build wrote it'
	run -0 as_user alice srun "$R" standin 2 2
	assert_counts cached=0 found=0
}

@test "the agent sleeps while a program holds its database open" {
	background step as_user alice srun -w n1 "$P" standin --keep-open --wait-after end 0 3
	wait_at_gate end
	assert test -s "$(run_dir)/caches/0/$(kernel_file)-wal"
	wait_until agent_is_asleep
}

@test "the agent gets SIGTERM: it saves, and leaves the running task its directory" {
	background step as_user alice srun -w n1 "$P" sh -c 'standin --wait-after next 0 2; standin 0 2'
	wait_at_gate next
	signal TERM "$(agent_pid n1)"
	wait_until not agent_pids n1
	open_gate next
	await step
	assert_equal "$status" 0
	assert_lines 1 'failed=0 compiled=0 cached=2'
	assert_stored 0 2
}

@test "slurmstepd is killed: the agent saves, and the job's end cleans up" {
	submit alice -w n1 "$P" --wrap 'exec standin --wait-after end 0 3'
	wait_at_gate end
	signal KILL "$(stepd_of "$(gate_pids end)")"
	wait_until not agent_pids n1
	assert_stored 0 3
	signal KILL "$(gate_pids end)"
	as_user alice scancel "$JOB"
}

@test "slurmstepd and the agent are killed: a checkpoint has saved part, and the epilog saves the rest" {
	use_faulty_store
	submit alice -w n1 "$P,checkpoint=1" --wrap 'standin --wait-after next 0 2; exec standin --wait-after end 2 2'
	wait_at_gate next
	wait_until assert_stored 0 2
	faults readonly
	open_gate next
	wait_at_gate end
	wait_until sh -c '[ "$(ls "$1"/outbox | cut -d. -f1 | sort -u | wc -l)" = 2 ]' sh "$(run_dir)"
	agent=$(agent_pid n1)
	signal STOP "$agent"
	signal KILL "$agent" "$(stepd_of "$(gate_pids end)")" "$(gate_pids end)"
	wait_until not pids_of miopen-store
	faults none
	as_user alice scancel "$JOB"
	wait_for_jobs
	wait_until is_clean
	assert_stored 0 4
}

@test "slurmstepd and the agent are killed before any checkpoint: the next step on the node saves all" {
	submit alice -w n1 "$P" --wrap 'exec standin --keep-open --wait-after end 0 3'
	wait_at_gate end
	wait_until vouched_for 2
	signal KILL "$(agent_pid n1)" "$(stepd_of "$(gate_pids end)")" "$(gate_pids end)"
	run -0 as_user alice srun -w n1 "$P" true
	assert_said 'recovered 3 kernels, 3 find records'
	assert_stored 0 3
	as_user alice scancel "$JOB"
}

@test "the helper is missing, crashes or never answers" {
	printf '#!/bin/sh\nkill -KILL $$\n' >"$SHARED/crashes"
	printf '#!/bin/sh\nexec cat <&3\n' >"$SHARED/silent"
	chmod 755 "$SHARED"/{crashes,silent}
	for case in 'missing:cannot find the helper' 'crashes:ended before it was ready' 'silent:did not get ready'; do
		plugin_args "helper=$SHARED/${case%:*}" deadline=1
		run -0 as_user alice srun -w n1 -n2 "$P" standin 0 1
		assert_lines 2 'shapes=1 failed=0'
		assert_said "${case#*:}.*runs without the cache"
		wait_for_jobs
	done
	plugin_args "helper=$SHARED/missing"
	batch alice "$P" --wrap 'standin 0 1'
}

@test "node-local space is unwritable: the next directory is used, or none" {
	mkdir -m 555 "$SHARED/closed"
	site_config "local=$SHARED/closed"
	run -0 as_user alice srun -n2 -w n1 "$P" standin 0 1
	assert_said "$SHARED/closed: Permission denied; this step runs without the cache"
	site_config "local=$SHARED/closed:/tmp"
	learn 0 2
}

@test "without leases a step is warm from library, and else runs cold, says why and saves" {
	run -0 as_user alice srun -w n2 "$P" convs 0 1
	restart_slurmd n1 nolease
	run -0 as_user alice srun -w n1 "$P" convs 0 2
	assert_cold
	assert_said 'ran cold: /tmp has no file leases.*library=PATH.*saved'
	run -0 as_user alice srun -w n1 -n2 "$P,library=$(library_of "$OLD")" convs 0 2
	assert_warm 2
	assert_said "warmed $(kernels_for 2) kernels"
}
