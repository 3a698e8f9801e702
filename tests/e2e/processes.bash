# shellcheck shell=bash disable=SC2154,SC2034
# The product's processes and files on a node.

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

# It has not run for a third of a second, so no round is due.
agent_is_asleep() {
	# shellcheck disable=SC2016 # expanded by the inner shell
	on_node login sh -c 'look() { grep -E "^State|ctxt" "/proc/$1/status"; }
		before=$(look "$1") && sleep 0.3 && [ "$before" = "$(look "$1")" ] && look "$1" | grep -q sleeping' \
		sh "$(agent_pid n1)"
}
