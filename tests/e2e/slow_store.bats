#!/usr/bin/env bats
# A store that answers slowly, that a crowd has just left, or that fails for a while.
# shellcheck disable=SC2016

load common

# crowd NODES: as many runs as nodes, each with a shape of its own from 100 on, which end at one moment.
crowd() {
	background crowd as_user alice sh -ec 'for node in $(seq 0 $(($1 - 1))); do
		SLURM_STEP_NUM_TASKS=$1 SLURM_PROCID=$node miopen-cache run --config /etc/miopen-cache.conf --checkpoint 0 -- \
			standin --compile-ms 0 --wait-after end $((100 + node)) 1 &
		done; wait' sh "$1"
	wait_at_gate end "$1"
}

has_records() {
	find "$(node_tmp n1)" -type f -name '*.ufdb.txt' -exec grep -c = {} \; 2>/dev/null | grep -x "$1"
}

is_past() {
	(($(date +%s) > $1))
}

# Entries are dated to the second.
await_next_second() {
	wait_until is_past "$(date +%s)"
}

@test "of a store that is too slow to read whole, the second run gets what the first had to compile" {
	use_faulty_store
	learn 20000 50
	await_next_second
	as_user alice MIOPEN_USER_DB_PATH="$WORK/bulk" MIOPEN_CUSTOM_CACHE_DIR="$WORK/bulk" standin --bulk 0 15000
	rm "$WORK"/bulk/*.ufdb.txt
	as_user alice miopen-cache import --store "$FAULTY/cache" --library "$(library_of standin)" "$WORK/bulk"
	await_next_second
	site_config "store=$FAULTY/cache" deadline=6
	faults latency=12
	step -w n1 "$P" standin --bulk 20000 50
	assert_counts compiled=50
	# The fetch that it abandons keeps neither its save nor the next step from the store.
	assert_said 'too slow' 'saved 50 kernels'

	step -w n1 "$R" standin --bulk 20000 50
	assert_warm
}

@test "after a crowd has saved to a slow store, the next job is warm, and saves" {
	use_faulty_store
	learn 0 1
	crowd 20
	faults latency=5
	open_gate end
	await crowd
	capture -0 as_user alice srun -w n1 "$P" standin 100 21
	assert_counts compiled=1 cached=20
	assert_output 'saved'
	refute_output 'could not'
	faults none
	assert_stored 100 21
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
	wait_until has_records 5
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
