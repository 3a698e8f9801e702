#!/usr/bin/env bats
# A store that is missing, refuses, hangs or is full; and steps that meet each other there.
# shellcheck disable=SC2016

load common

# The fault has passed: the next persist step on n1 saves the shapes 0 to COUNT - 1, which had waited there.
assert_recovered() {
	wait_until not pids_of miopen-store
	capture -0 as_user alice srun -w n1 "$P" true
	wait_until is_clean
	assert_stored 0 "$1"
}

@test "the store's directory is missing: one line, and the next step saves what was kept" {
	site_config "store=$PROJECT/unmounted/cache"
	capture -0 as_user alice srun -w n1 -n3 "$P,share=none" standin 0 2
	assert_cold 3
	assert_said "cannot enter $PROJECT/unmounted.*wait on this node"
	wait_for_jobs
	assert test -e "$(run_dir)/kept"
	refute test -e "$(run_dir)/caches"

	as_user alice mkdir "$PROJECT/unmounted"
	capture -0 as_user alice srun -w n1 "$P" true
	assert_said 'recovered 2 kernels, 2 find records'
	assert_stored 0 2
}

@test "the store is read-only, full, over quota or failing at the end" {
	use_faulty_store
	learn 0 1
	count=1
	for fault in 'readonly:Read-only' 'full:No space' 'quota:quota' 'eio:Input/output' 'estale:Stale'; do
		count=$((count + 1))
		background step as_user alice srun -w n1 "$P,checkpoint=0" standin --wait-after "end$count" 0 "$count"
		wait_at_gate "end$count"
		faults "${fault%:*}"
		open_gate "end$count"
		await step
		assert_equal "$status" 0
		assert_counts compiled=1
		assert_said "could not save: .*${fault#*:}.*wait on this node"
		refute_output '; saved'
		faults none
		assert_recovered "$count"
	done
}

@test "the store is read-only or full from the start, and still warms" {
	use_faulty_store
	learn 0 1
	for fault in readonly full; do
		faults "$fault"
		capture -0 as_user alice srun -w n1 "$P" standin 0 2
		assert_counts compiled=1 cached=1
		assert_said "$(loaded 1 1).*could not save"
	done
	faults none
	assert_recovered 2
}

@test "an I/O error does not move on to the next store" {
	use_faulty_store
	site_config "store=$FAULTY/cache:$STORE"
	faults eio
	capture -0 as_user alice srun -w n1 "$P" standin 0 2
	assert_said 'ran cold: .*Input/output'
	refute test -e "$STORE"
	faults none
	assert_recovered 2
}

@test "the store hangs from the start: one process waits for it, however many tasks and steps there are" {
	use_faulty_store
	learn 0 1
	site_config "store=$FAULTY/cache" deadline=2
	faults hang
	capture -0 as_user alice srun -w n1 -n16 "$P,share=none" standin --tune A:1 0 2
	assert_cold 16
	assert_said "ran cold: $FAULTY/cache did not answer in time.*wait on this node"
	capture -0 as_user alice srun -w n1 "$P" standin 2 1
	assert_said 'has not answered an earlier request'
	wait_for_jobs
	nodes_are_idle
	assert_equal "$(pids_of miopen-store | wc -l)" 1

	faults none
	site_config "store=$FAULTY/cache"
	assert_recovered 3
}

@test "the store hangs when the programs start: all of them share one deadline" {
	use_faulty_store
	capture -0 as_user alice srun -w n1 "$P" standin --tune A:1 0 1
	site_config "store=$FAULTY/cache" deadline=3
	background step as_user alice srun -w n1 -n8 "$R,share=none" standin --wait-before start 0 1
	wait_at_gate start 8
	faults hang
	open_gate start
	await step
	assert_equal "$status" 0
	assert_cold 8
	assert_said "ran cold: $FAULTY/cache did not answer in time"
	assert_equal "$(pids_of miopen-store | wc -l)" 1
}

@test "the store hangs at the end of a batch job" {
	use_faulty_store deadline=3
	submit alice -w n1 -n4 "$P,checkpoint=0,share=node" --wrap 'srun standin --wait-after end 0 2'
	wait_at_gate end 4
	faults hang
	open_gate end
	await_job
	assert_equal "$JOB_STATE" COMPLETED
	assert_said "could not save: $FAULTY/cache did not answer in time; .*wait on this node"
	wait_until nodes_are_idle
	assert_equal "$(pids_of miopen-store | wc -l)" 1

	faults none
	site_config "store=$FAULTY/cache"
	assert_recovered 2
}

@test "the store hangs under a look for other nodes' entries, and then the step ends" {
	use_faulty_store deadline=3
	background step as_user alice srun -w n1 "$P,checkpoint=0" standin --wait-after end 0 2
	wait_at_gate end
	faults hang
	forget_faulty_operations
	wait_until test -s "$MC_DIR/faults/log"
	open_gate end
	await step
	assert_equal "$status" 0
	assert_said "could not save: $FAULTY/cache (did not answer|has not answered).*wait on this node"
	wait_until nodes_are_idle
	# A look that has only just begun to hang passes for a slow one, and the save then joins it.
	assert_at_most "$(pids_of miopen-store | wc -l)" 2

	faults none
	site_config "store=$FAULTY/cache"
	assert_recovered 2
}

# Starts a job that has learned three shapes, and whose second program's fetch hangs. It ends at the gate `end`.
hang_a_fetch() {
	use_faulty_store
	step "$P" standin-new 0 1
	background job as_user alice srun -w n1 "$P,checkpoint=0,share=node" sh -c \
		'standin 0 3; gate next; standin-new 0 1 & gate end; kill -KILL $!'
	wait_at_gate next
	faults hang
	forget_faulty_operations
	open_gate next
	wait_until test -s "$MC_DIR/faults/log"
}

@test "a step that ends during a fetch from a slow store still saves" {
	hang_a_fetch
	faults latency=40
	open_gate end
	await job
	assert_output "saved $(shapes 3)"
}

@test "a step whose abandoned fetch gets its answer only after the step's end still saves" {
	hang_a_fetch
	open_gate end
	# By this socket a process that was left behind keeps others from the store.
	wait_until on_node n1 grep -q @miopen-cache/ /proc/net/unix
	faults none
	await job
	assert_output "saved $(shapes 3)"
}

@test "under the site's default, a hanging store is not mentioned to a step without MIOpen" {
	use_faulty_store default=persist
	faults hang
	capture -0 as_user alice srun -w n1 echo hello
	assert_equal "$output" hello
	wait_for_jobs
	nodes_are_idle
}

@test "kept entries are dropped after a week" {
	site_config "store=$PROJECT/unmounted/cache"
	capture -0 as_user alice srun -w n1 "$P" standin 0 2
	wait_for_jobs
	kept=$(run_dir)
	capture -0 as_user alice srun -w n1 "$P" true
	wait_for_jobs
	assert test -e "$kept/kept"
	touch -d '8 days ago' "$kept/kept"
	capture -0 as_user alice srun -w n1 "$P" true
	wait_until is_clean
}

@test "a checkpoint saves while the program runs, and the end saves only the rest" {
	background step as_user alice srun -w n1 "$P,checkpoint=1" sh -c 'standin --wait-after next 0 2; standin 2 1'
	wait_at_gate next
	wait_until assert_stored 0 2
	first=$(segments "$(kernel_file)" | xargs cat | wc -c)
	open_gate next
	await step
	assert_said 'saved 3 kernels, 3 find records'
	assert test "$(segments "$(kernel_file)" | xargs cat | wc -c)" -lt $((2 * first))
	assert_stored 0 3
}

@test "what a checkpoint could not save, a later one does" {
	use_faulty_store
	faults full
	background step as_user alice srun -w n1 "$P,checkpoint=1" standin --wait-after end 0 2
	wait_at_gate end
	wait_until grep -q '^mkdir' "$MC_DIR/faults/log"
	faults none
	wait_until assert_stored 0 2
	open_gate end
	await step
	assert_said 'saved 2 kernels, 2 find records to [^;]*$'
}

@test "steps compact the store as segments pile up" {
	capture -0 as_user alice salloc -w n1 sh -c 'for shape in $(seq 0 19); do srun "$1" standin $shape 1; done' sh "$P"
	assert_lines 20 'saved 1 kernel, 1 find record'
	wait_until not pids_of miopen-compact
	assert test "$(segments "$(kernel_file)" | wc -l)" -lt 16
	assert_stored 0 20
}

@test "a late save does not beat a newer tuning" {
	capture -0 as_user alice srun "$P" standin --tune Solver:first 0 1
	background late as_user alice srun -w n1 "$P,checkpoint=0" standin --tune Solver:zz-late --wait-after end 0 1
	wait_at_gate end
	for tuning in second newest; do
		capture -0 as_user alice srun -w n2 "$P" standin --tune "Solver:$tuning" 0 1
	done
	open_gate end
	await late
	assert_said 'left out what was forgotten or replaced'
	capture -0 as_user alice srun "$R" standin --show 0 1
	assert_lines 1 '^perf .*=Solver:newest$'
}

@test "a late save does not bring back what was forgotten" {
	background late as_user alice srun -w n1 "$P,checkpoint=0" standin --wait-after end 0 2
	wait_at_gate end
	capture -0 as_user alice srun -w n2 "$P" standin 0 1
	capture -0 as_user alice miopen-cache forget --user alice
	open_gate end
	await late
	assert_said 'saved 1 kernel, 1 find record.*left out what was forgotten'
	capture -0 as_user alice srun "$R" standin 0 1
	assert_counts cached=0 found=0
}

@test "with jitter in the GPU's timings, a warm job publishes nothing" {
	capture -0 as_user alice NOGPU_JITTER=20 srun "$P" sh -c 'convs 0 2'
	capture -0 as_user alice NOGPU_JITTER=20 MIOPEN_FIND_MODE=NORMAL srun "$P" standin 0 30
	before=$(entries_fingerprint)
	capture -0 as_user alice NOGPU_JITTER=20 srun -N2 "$P" convs 0 2
	assert_warm 2
	assert_said 'nothing new to save'
	capture -0 as_user alice NOGPU_JITTER=20 MIOPEN_FIND_MODE=NORMAL srun -N2 -n4 "$P" standin 0 30
	assert_warm 4
	assert_equal "$(entries_fingerprint)" "$before"
}
