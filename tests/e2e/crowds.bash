# shellcheck shell=bash disable=SC2154,SC2016
# Cases that `make test` runs small and `make test-full` at the size at which users met them.

# jobs_at_once JOBS SHAPES: each job shares half of its shapes with the next.
jobs_at_once() {
	local stride=$(($2 / 2)) jobs=() job
	for ((job = 0; job < $1; job++)); do
		submit alice "$P" --wrap "gate go; convs $((job * stride)) $2; echo status=\$?"
		jobs+=("$JOB")
	done
	wait_at_gate go "$1"
	open_gate go
	PATIENCE=$COMMAND_LIMIT wait_for_jobs
	for job in "${jobs[@]}"; do
		capture -0 job_output "$job"
		assert_counts shapes="$2"
		assert_output status=0
		assert_lines 0 'SQLite|sqlite|MIOpen Error'
	done

	step "$R" convs 0 $((($1 + 1) * stride))
	assert_warm
	assert_equal "$(find "$STORE" -type f ! -name '*.seg' ! -path '*/.meta/*' ! -name '.used-*')" ''
}

# warm_chain SHAPES: what follows a job that has saved so many.
warm_chain() {
	local before
	before=$(fingerprint "$STORE")
	step -N2 -n8 "$R" convs 0 "$1"
	assert_warm 8
	failing_step "$S" convs "$1" 1
	assert_output 'miopen-cache: strict mode: this kernel is not in the store'
	step "$S" convs 0 "$1"
	assert_warm
	assert_equal "$(fingerprint "$STORE")" "$before"
}

# ranks_on_four_nodes TASKS COMMON-SHAPES: each rank has one more shape of its own.
ranks_on_four_nodes() {
	step -N4 -n"$1" "$P" sh -ec "convs 0 $2; convs \$(($2 + SLURM_PROCID)) 1"
	assert_lines $((2 * $1)) 'shapes=[0-9]+ failed=0'
	assert_lines 1 'miopen-cache: n1: '
	assert_equal "$(stored ufdb.txt)" "$(find_records_for $(($1 + $2)))"
	step "$R" convs 0 $(($1 + $2))
	assert_warm
}

# workers_in_one_task WORKERS SHAPES
workers_in_one_task() {
	local script='test -d "$MIOPEN_USER_DB_PATH"; test -d "$MIOPEN_CUSTOM_CACHE_DIR"
		for worker in $(seq $1); do convs 0 $2 & done; wait'
	step -N2 "$P" sh -ec "$script" sh "$1" "$2"
	assert_lines $((2 * $1)) 'shapes=[0-9]+ failed=0'
	step -N2 "$P" sh -ec "$script" sh 8 "$2"
	assert_warm 16
	assert_said "$(loaded $((8 * $2)))" 'nothing new to save'
}

# workers_with_exec SHAPES: for each of four workers.
workers_with_exec() {
	capture -0 as_user alice miopen-cache run -- sh -c 'for w in 0 1 2 3; do
		LOCAL_RANK=$w miopen-cache exec -- sh -c "echo db=\$MIOPEN_USER_DB_PATH; exec convs $((w * $1)) $1" &
		done; wait' sh "$1"
	assert_cold 4
	assert_equal "$(grep '^db=/' <<<"$output" | sort -u | wc -l)" 4
	capture -0 as_user alice miopen-cache run -- convs 0 $((4 * $1))
	assert_warm
}
