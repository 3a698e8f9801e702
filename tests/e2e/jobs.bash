# shellcheck shell=bash disable=SC2154,SC2034
# Batch jobs, commands in the background, and the gates that hold them.

# submit USER SBATCH-ARGUMENT...: sets $JOB. A script may come on standard input.
submit() {
	JOB=$(as_user "$1" sbatch --parsable --open-mode=append -o "$WORK/job-%j.out" "${@:2}")
}

# job_output [JOB]: standard output and error so far.
job_output() {
	without_notices <"$WORK/job-${1:-$JOB}.out"
}

# job_is STATE [JOB]: such as RUNNING. Slurm forgets a job some seconds after its end.
job_is() {
	assert_equal "$(as_user root squeue -h -t all -j "${2:-$JOB}" -o %T)" "$1"
}

queue_is_empty() {
	local jobs
	jobs=$(as_user root squeue -h) && { [[ -z $jobs ]] || fail "$jobs"; }
}

# wait_for_jobs: until all jobs and their epilogs have ended.
wait_for_jobs() {
	wait_until queue_is_empty
}

job_has_ended() {
	as_user root scontrol -o show job "$1" >"$BATS_TEST_TMPDIR/job" &&
		! grep -E 'JobState=(PENDING|CONFIGURING|RUNNING|SUSPENDED|COMPLETING)' "$BATS_TEST_TMPDIR/job"
}

# await_job [JOB]: waits for its end, and sets $output, $JOB_STATE and $status (128 + N after signal N).
await_job() {
	local job=${1:-$JOB}
	PATIENCE=$COMMAND_LIMIT wait_until job_has_ended "$job" || return
	[[ $(<"$BATS_TEST_TMPDIR/job") =~ JobState=([A-Z_]+).*\ ExitCode=([0-9]+):([0-9]+) ]] || return
	JOB_STATE=${BASH_REMATCH[1]}
	status=$((BASH_REMATCH[3] ? 128 + BASH_REMATCH[3] : BASH_REMATCH[2]))
	output=$(job_output "$job")
}

# batch USER SBATCH-ARGUMENT...: submit and await_job, for a job that must succeed.
batch() {
	submit "$@" && await_job "$JOB" || return
	[[ $JOB_STATE == COMPLETED ]] || fail "job $JOB is $JOB_STATE with status $status:" "$output"
}

# background NAME COMMAND...: such as `background a as_user alice srun ...`. Its output is in $WORK/NAME.out.
background() {
	rm -f "$WORK/$1.status"
	(
		code=0
		"${@:2}" || code=$?
		echo "$code" >"$WORK/$1.status"
	) >"$WORK/$1.out" 2>&1 </dev/null 3>&- &
}

# await NAME: waits for that command's end, and sets $output and $status.
await() {
	PATIENCE=$COMMAND_LIMIT wait_until test -s "$WORK/$1.status" || return
	status=$(<"$WORK/$1.status")
	output=$(without_notices <"$WORK/$1.out")
}

# has_reports NAME COUNT: convs and standin have printed so many lines in that command.
has_reports() {
	output=$(<"$WORK/$1.out") assert_lines "$2" '^shapes='
}

# A gate is a file name in $WORK. `gate NAME`, and --wait-before and --wait-after of convs and standin, wait for it.

# gate_pids GATE: the processes that have come to the gate.
gate_pids() {
	cat "$WORK/${1##*/}.waiting"
}

gate_is_reached() {
	assert test "$(gate_pids "$1" | wc -l)" -ge "$2"
}

# wait_at_gate GATE [COUNT]: until so many processes (1) wait there.
wait_at_gate() {
	wait_until gate_is_reached "$1" "${2:-1}"
}

open_gate() {
	touch "$WORK/${1##*/}"
}
