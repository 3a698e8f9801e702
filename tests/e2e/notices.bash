# shellcheck shell=bash disable=SC2034
# Whether a job or step must wait for the one before it to leave is chance, so tests never see Slurm say so.

WAITING_NOTICE='^(srun|salloc): (job [0-9]+ (queued and waiting for|has been allocated) resources'
WAITING_NOTICE+='|Pending job allocation [0-9]+|Job [0-9]+ step creation [a-z]+ disabled, retrying|Step created for )'

without_notices() {
	sed -E "/$WAITING_NOTICE/d"
}

declare -F run_with_notices >/dev/null || eval "$(declare -f run | sed '1s/^run/run_with_notices/')"

# As in bats.
run() {
	run_with_notices "$@" || return
	[[ -z ${stderr-} ]] || stderr=$(without_notices <<<"$stderr")
	output=$(without_notices <<<"$output")
	IFS=$'\n' read -d '' -ra lines <<<"$output" || true
}
