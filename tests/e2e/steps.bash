# shellcheck shell=bash disable=SC2154
# Steps that tests run again and again. Each sets $output.

# step SRUN-ARGUMENT...: alice's srun, which must succeed. Sets $output.
step() {
	capture -0 as_user alice srun "$@"
}

# script_step OPTION SCRIPT [ARGUMENT]...: one task, under set -e.
script_step() {
	step "$1" sh -ec "$2" sh "${@:3}"
}

# failing_step SRUN-ARGUMENT...
failing_step() {
	capture ! as_user alice srun "$@"
}

# learn FIRST COUNT [SRUN-OPTION]...: a persist step on n1 saves these shapes of standin.
learn() {
	capture -0 as_user alice srun -w n1 "$P" "${@:3}" standin --bulk "$1" "$2"
	assert_output "; saved $2 kernel" && await_bookkeeping
}

# assert_stored FIRST COUNT: a step on n2 gets the kernels and find records of these shapes.
assert_stored() {
	capture -0 as_user alice srun -w n2 "$R" standin --bulk "$1" "$2"
	assert_warm && assert_counts found="$2"
}

# cold_then_warm TREE COMMAND...: alice runs the command twice, such as `srun "$P" convs 0 1`. Its one shape is saved
# under that build, and is warm the second time.
cold_then_warm() {
	capture -0 as_user alice "${@:2}"
	assert_cold
	assert_saved 1
	assert_stored_builds "$1"

	capture -0 as_user alice "${@:2}"
	assert_warm
	assert_said "$(loaded 1); nothing new to save"
	refute_output WARNING
}

# with_agent SIGNAL OPTION COMMAND...: a task on n1 whose agent gets KILL or STOP before the command starts. A stopped
# one goes on once the command has ended. Sets $status too.
with_agent() {
	local agent
	rm -f "$WORK"/{signalled,ended}{,.waiting}
	# shellcheck disable=SC2016 # expanded by the task's shell
	background job as_user alice srun -w n1 "$2" sh -c 'gate signalled; "$@"; code=$?; gate ended; exit $code' sh "${@:3}"
	wait_at_gate signalled
	agent=$(agent_pid n1)
	signal "$1" "$agent"
	[[ $1 == STOP ]] || wait_until not agent_pids n1
	open_gate signalled
	PATIENCE=$COMMAND_LIMIT wait_at_gate ended
	[[ $1 != STOP ]] || signal CONT "$agent"
	open_gate ended
	await job
}
