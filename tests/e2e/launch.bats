#!/usr/bin/env bats
# The less usual ways to start a step.
# shellcheck disable=SC2016

load common

setup_file() {
	# Only the backfill scheduler starts heterogeneous jobs.
	start_cluster -c SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
}

@test "each component of a heterogeneous job is warmed and saved" {
	learn 0 1
	batch alice -w n1 "$P" : -w n2 "$P" --wrap 'srun --het-group=0,1 sh -c "standin 0 1; standin \$((1 + SLURM_PROCID)) 1"'
	assert_lines 2 'failed=0 compiled=0 cached=1'
	wait_for_jobs
	assert_stored 0 3
}

@test "a heterogeneous srun saves from each component" {
	capture -0 as_user alice srun -w n1 "$P" standin 0 1 : -w n2 "$P" standin 1 1
	assert_output 'saved 1 kernel'
	assert_stored 0 2
}

@test "the tasks of a job array share a node and a store" {
	submit alice -w n1 --array=0-3 "$P" --wrap 'standin --wait-after end $SLURM_ARRAY_TASK_ID 2'
	wait_at_gate end 4
	# The end of one must not take the others' directories with it.
	as_user alice scancel "${JOB}_0"
	wait_until sh -c '[ "$(ls -d "$1"/miopen-cache.* | wc -l)" = 3 ]' sh "$(node_tmp n1)"
	open_gate end
	wait_for_jobs
	assert_stored 0 5
}

@test "overlapping steps have caches of their own, and none is taken for an orphan" {
	batch alice -w n1 -n2 "$P" <<-'END'
		#!/bin/sh
		srun --overlap -n2 sh -c 'echo "dir $MIOPEN_USER_DB_PATH"; standin --wait-after end 0 2; standin 2 1' &
		until [ "$(cat end.waiting 2>/dev/null | wc -l)" = 2 ]; do sleep 0.05; done
		srun --overlap -n2 sh -c 'echo "dir $MIOPEN_USER_DB_PATH"; standin 3 2'
		touch end
		wait
	END
	assert_counts
	assert_equal "$(grep '^dir ' <<<"$output" | sort -u | wc -l)" 4
	assert_lines 2 'miopen-cache:'
	refute_output recovered
	assert_stored 0 5
}

@test "--export=NONE, on the job and on the step" {
	need_root # Slurm gives such a job its PATH through su
	batch alice -w n1 --export=NONE "$P" --wrap 'standin 0 1; srun sh -c "standin 1 1"'
	assert_lines 2 'saved 1 kernel'
	capture -0 as_user alice srun -w n2 --export=NONE "$R" standin 0 2
	assert_warm
}

@test "--pty" {
	learn 0 1
	capture -0 as_user alice script -qec "srun -w n1 --pty $P sh -c 'test -t 1 && standin 0 2'" /dev/null </dev/null
	assert_counts compiled=1 cached=1
	assert_said 'saved 1 kernel'
	assert_stored 0 2
}

@test "--multi-prog, with a build for each task" {
	printf '%s\n' '0 /usr/local/bin/standin 0 2' '1 /usr/local/bin/standin-twin 0 2' '2 /bin/true' >programs
	capture -0 as_user alice srun -w n1 -n3 "$P" --multi-prog programs
	assert_cold 2
	assert_said 'saved 4 kernels'
	capture -0 as_user alice srun -w n2 -n3 "$R" --multi-prog programs
	assert_warm 2
}

# Prints the variables that we may set.
SHOW='env | grep -E "^(MIOPEN|APPTAINER|SINGULARITY|TMPDIR|LD_PRELOAD|AMD_COMGR|type=bind)" | sort'
OWN=(MIOPEN_USER_DB_PATH=/tmp/mine APPTAINERENV_MIOPEN_CUSTOM_CACHE_DIR=/data/mine 'SINGULARITY_MOUNT=type=bind,src=/a,dst=/b'
	LD_PRELOAD=libgcc_s.so.1)

@test "an inner step with the cache off gets the user's own values back" {
	expected=$(as_user alice "${OWN[@]}" srun sh -c "$SHOW")
	capture -0 as_user alice "${OWN[@]}" srun -w n1 "$P,report=quiet" sh -ec \
		'sh -c "$1" >outer; srun --overlap --miopen-cache=off sh -c "$1"' sh "$SHOW"
	assert_equal "$output" "$expected"
	assert grep -q '^LD_PRELOAD=libgcc_s.so.1:/tmp/miopen-cache\.' outer
}

@test "a job that a job submits gets the user's own values, and no path that is gone" {
	expected=$(as_user alice "${OWN[@]}" srun sh -c "$SHOW")
	echo "$SHOW" >show
	JOB=$(as_user alice "${OWN[@]}" srun -w n1 "$P,report=quiet" \
		sbatch --parsable --hold --miopen-cache=off -w n2 -o 'job-%j.out' --wrap 'sh show')
	wait_until is_clean
	as_user alice scontrol release "$JOB"
	await_job
	assert_equal "$output" "$expected"
}

@test "the site's default serves a job that a job submits" {
	site_config default=persist
	JOB=$(as_user alice srun -w n1 sh -c 'standin 0 1 >&2; sbatch --parsable --hold -w n2 -o job-%j.out --wrap "standin 0 1"')
	as_user alice scontrol release "$JOB"
	await_job
	assert_warm
}
