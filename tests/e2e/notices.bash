# shellcheck shell=bash disable=SC2034
# Whether a job or step must wait for the one before it to leave is chance, so tests never see Slurm say so.

WAITING_NOTICE='^(srun|salloc): (job [0-9]+ (queued and waiting for|has been allocated) resources'
WAITING_NOTICE+='|Pending job allocation [0-9]+|Job [0-9]+ step creation [a-z]+ disabled, retrying|Step created for )'

without_notices() {
	sed -E "/$WAITING_NOTICE/d"
}

# capture ARGUMENT...: bats' run, without those notices.
capture() {
	run "$@" || return
	[[ -z ${stderr-} ]] || stderr=$(without_notices <<<"$stderr")
	[[ $output != *srun:* && $output != *salloc:* ]] || output=$(without_notices <<<"$output")
	IFS=$'\n' read -d '' -ra lines <<<"$output" || true
}
