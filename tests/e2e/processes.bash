# shellcheck shell=bash disable=SC2154,SC2034
# The product's processes and files on a node, and stopping it mid-way.

# For a task's script. Its agent is the newest; a fork of the agent bears the same name for a moment.
# shellcheck disable=SC2016
KILL_AGENT='kill -KILL $(pgrep -n -P 1 -x miopen-agent)'

# run_dir: the one run directory on n1, as the test sees it. On the node it is /tmp/${dir##*/}.
run_dir() {
	local dirs=("$(node_tmp n1)"/miopen-cache.*)
	[[ ${#dirs[@]} == 1 && -e ${dirs[0]} ]] || fail "not one run directory: ${dirs[*]}" || return
	echo "${dirs[0]}"
}

# pids_of NAME: the live processes of that name in the cluster.
pids_of() {
	on_node login ps -C "$1" -o pid=,stat= | awk '$2 !~ /^Z/ { print $1; found = 1 } END { exit !found }'
}

# It has not run for a third of a second, so no review is pending.
agent_is_asleep() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	on_node login sh -c 'look() { grep -E "^State|ctxt" "/proc/$1/status"; }
		before=$(look "$1") && sleep 0.3 && [ "$before" = "$(look "$1")" ] && look "$1" | grep -q sleeping' \
		sh "$(agent_pid n1)"
}

# kill_inside_fill FILE PIECE SHAPES: a step reads so many shapes from the store. As that piece of FILE is about to be
# written, the agent and the process that writes it are killed. The program then waits at the gate `end`.
kill_inside_fill() {
	local dir
	rm -f "$WORK"/{start,end}{,.waiting}
	background step as_user alice srun -w n1 "$R" standin --bulk --wait-before start --wait-after end 0 "$3"
	wait_at_gate start
	dir=$(run_dir)
	# A reflink would make the whole copy in one call.
	trace "$(agent_pid n1)" -P "/tmp/${dir##*/}/caches/0/$1" -e inject=ioctl:error=EOPNOTSUPP \
		-e "inject=copy_file_range:signal=STOP:when=$2"
	open_gate start
	wait_until grep -q 'stopped by SIGSTOP' "$WORK/trace"
	signal KILL "$(agent_pid n1)" "$(awk '/stopped by SIGSTOP/ { print $1; exit }' "$WORK/trace")"
	end_trace
	wait_at_gate end
}

# assert_whole_lines FILE: each line of this find file is empty, or a whole record of standin.
assert_whole_lines() {
	assert_equal "$(grep -vE '^$|^[^=]+-FP32-F=([^:;=]+:[0-9.]+,[0-9]+,[A-Za-z]+;){2}[^:;=]+:[^=]+AlgoDirect$' "$1")" ''
}
