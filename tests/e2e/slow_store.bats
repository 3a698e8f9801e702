#!/usr/bin/env bats
# A store that answers slowly, that a crowd has just left, or that fails for a while.
# shellcheck disable=SC2016
# bats file_tags=slow

load common
load slow_store

@test "of a store that is too slow to read whole, the second run gets what the first had to compile" {
	second_run_is_warm 15 12 deadline=6
}

@test "after a crowd has saved to a slow store, the next job is warm, and saves" {
	job_after_crowd 20 5
}

@test "a slow shelf that nobody has compacted is read in time" {
	use_faulty_store
	learn 0 3
	for segment in $(segments '*' "$BACKED"); do
		for copy in $(seq 200); do
			cp -a "$segment" "${segment%/*}/$copy.seg"
		done
	done
	faults latency=6
	capture -0 as_user alice srun -w n1 "$P" standin 0 4
	assert_counts compiled=1 cached=3 found=3
	refute_output 'too slow'
	refute_output 'could not'
	faults none
}

@test "a fetch that failed is tried again, and warms the running program" {
	use_faulty_store
	learn 0 4
	faults eio
	background job as_user alice srun -w n1 "$R,share=node" sh -ec '{ echo 9 1; gate go; echo 0 4; } | standin -'
	wait_until grep -q '^shapes=1 ' "$WORK/job.out"
	faults none
	wait_until node_has_records n1 .ufdb.txt 5
	open_gate go
	await job
	assert_lines 1 '^shapes=4 .*compiled=0 cached=4 '
}

@test "kept entries outlast a recovery that cannot read their settings" {
	use_faulty_store
	faults eio
	capture -0 as_user alice srun -w n1 "$P" standin 0 2
	wait_for_jobs
	faults none
	kept=$(run_dir)
	chmod 0 "$kept/settings"
	capture -0 as_user alice srun -w n1 "$P" true
	wait_for_jobs
	assert test -e "$kept/kept"

	chmod 600 "$kept/settings"
	capture -0 as_user alice srun -w n1 "$P" true
	wait_until is_clean
	assert_stored 0 2
}
