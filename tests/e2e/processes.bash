# shellcheck shell=bash disable=SC2154,SC2034
# The product's processes and files on a node.

# For a task's script. Its agent is the newest; a fork of the agent bears the same name for a moment.
# shellcheck disable=SC2016
KILL_AGENT='kill -KILL $(pgrep -n -P 1 -x miopen-agent)'

# removal_of PATTERN: for a task's script. rm fails when the agent adds a file meanwhile.
removal_of() {
	echo "for try in \$(seq 100); do rm -rf $1 2>/dev/null && break; done"
}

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

# It has not run for a third of a second, so no round is due.
agent_is_asleep() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	on_node login sh -c 'look() { grep -E "^State|ctxt" "/proc/$1/status"; }
		before=$(look "$1") && sleep 0.3 && [ "$before" = "$(look "$1")" ] && look "$1" | grep -q sleeping' \
		sh "$(agent_pid n1)"
}

# node_has_records NODE SUFFIX COUNT: a process on that node has so many lines in its file of that suffix.
node_has_records() {
	find "$(node_tmp "$1")" -type f -name "*$2" -exec grep -c = {} \; 2>/dev/null | grep -x "$3"
}

# A step's counts and a compaction may still be written to the store after the step has ended.
await_bookkeeping() {
	wait_until not pids_of miopen-count,miopen-compact
}
