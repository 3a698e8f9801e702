#!/usr/bin/env bats
# What persist steps record of themselves: the counts of miopen-cache stats, and the last use of a build.
# shellcheck disable=SC2154,SC2016

load common
load commands

is_counted() {
	! on_node login pgrep -x miopen-count >/dev/null
}

# stats [OPTION]...: sets $output to the JSON, once the steps so far have written their counts.
stats() {
	wait_until is_counted
	capture -0 cache stats --json "$@"
}

count_files() {
	find "$STORE/v1/.meta/usage" -type f | wc -l
}

@test "stats shows what real MIOpen loaded and compiled, by user, name, build and job, with the cause" {
	need_root
	step "$P" convs 0 2
	capture -0 as_user bob srun "$P" convs 0 3
	step "$P,name=tunde" sh -c 'echo $SLURM_JOB_ID >job; convs 0 1'

	stats
	assert_json '.total | [.steps, .loaded, .compiled, .hit_percent]' "[3,$(kernels_for 2),$(kernels_for 4),33]"
	assert_json '[.users[] | [.user, .compiled]]' "[[\"alice\",$(kernels_for 3)],[\"bob\",$(kernels_for 1)]]"
	assert_json '[.names[] | [.name, .steps]]' '[["default",2],["tunde",1]]'
	assert_json '[.builds[] | [.build, .steps]]' "[[\"$(build_id_of "$OLD")\",3]]"
	assert_json '[.jobs[].compiled]' "[$(kernels_for 2),$(kernels_for 1),$(kernels_for 1)]"
	stats --job "$(<job)"
	assert_json '[.total.steps, (.jobs[].cause | contains("tunde"))]' '[1,true]'
	stats --name default --since 1h
	assert_json '[.total.steps, ([.days[].steps] | add)]' '[2,2]'
	stats --since 2999-01-01
	assert_json '[.total.steps, .total.hit_percent, .days]' '[0,null,[]]'

	capture -0 cache stats
	assert_output "Hit rate: 33%"
	assert_lines 1 '^[0-9-]{10} .* =+#+$'
	assert_lines 1 "^$(<job) .* alice +tunde .*tunde"
	capture -2 cache stats --since 7
	assert_output "such as 7d"
	capture -2 cache stats --since 2026-02-30
	capture -2 cache stats --job 12_3
	assert_output "a job's number"
}

@test "compiles are exact on all nodes, and a warm step writes one file whatever its size" {
	learn 0 10
	step -N2 "$P" sh -c 'standin --bulk 0 $((10 + 7 * SLURM_NODEID))'
	stats
	assert_json '.total | [.steps, .compiled]' '[2,17]'
	assert_equal "$(count_files)" 3
	step -N2 -n4 "$P" standin --bulk 0 17
	stats
	assert_json '.total | [.steps, .compiled]' '[3,17]'
	assert_equal "$(count_files)" 4
}

@test "the compiles of a step whose agent was killed are counted once" {
	learn 0 1
	background step as_user alice srun -w n1 "$P" standin --wait-after end 0 4
	wait_at_gate end
	signal KILL "$(agent_pid n1)"
	open_gate end
	await step
	wait_for_jobs
	stats
	assert_json '.total | [.steps, .compiled]' '[2,4]'
}

@test "evictions are counted" {
	site_config max_store=600K
	learn 0 60
	learn 100 60
	wait_until not on_node login pgrep -x miopen-evict
	stats
	assert test "$(stored ukdb)" -lt 120
	assert_json .total.evicted $((120 - $(stored ukdb)))
}

@test "other modes, steps without MIOpen and stats itself change no byte, and counts make no store" {
	local before
	capture -0 cache stats
	assert_output "no counts yet"
	learn 0 3 --miopen-cache="persist,store=$PROJECT/seed"
	step "$P,seed=$PROJECT/seed" standin --bulk 0 3
	assert_warm
	wait_until is_counted
	refute test -e "$STORE"

	learn 0 3
	wait_until is_counted
	before=$(find "$STORE" -printf '%p %s %C@\n')
	step "$R" standin 0 4
	step "$S" standin 0 3
	step "$P" true
	stats
	assert_equal "$(find "$STORE" -printf '%p %s %C@\n')" "$before"
}

@test "steps add the files up, and a damaged one costs only its counts" {
	local files
	save standin --bulk 0 5
	wait_until is_counted
	files=("$STORE"/v1/.meta/usage/new-*)
	for copy in {1..29}; do
		cp -p "${files[0]}" "${files[0]}$copy"
	done
	spoil "${files[0]}" 20
	stats
	assert_json '[.total.compiled, (.damage | length)]' '[145,1]'
	save standin --bulk 0 5
	save standin --bulk 0 5
	stats
	assert_json '[.total.steps, .total.compiled, .damage]' '[31,145,[]]'
	assert_equal "$(count_files)" 1
}

@test "a store that hangs or is read-only when a warm step ends neither holds nor troubles it, nor the next" {
	use_faulty_store deadline=20
	learn 0 3
	for fault in readonly hang; do
		wait_until is_counted
		background step as_user alice srun -w n1 "$P" standin --wait-after "$fault" 0 3
		wait_at_gate "$fault"
		faults "$fault"
		open_gate "$fault"
		PATIENCE=15 await step
		assert_warm
		assert_said 'nothing new to save$'
	done
	refute is_counted
	faults none
	step -w n1 "$P" standin 0 3
	assert_warm
}

@test "gc takes a build's age from the last persist step that used it" {
	need_root
	local old=0123456789abcdef0123456789abcdef01234567
	cp -r "$REPO/tests/fixtures/store-v1" old
	chmod -R go=rX old
	capture -0 cache import old
	# A library with the id of that store's old build under the name default.
	mkdir lib
	perl -0777 -pe 'BEGIN { ($from, $to) = map { pack "H*", $_ } splice @ARGV, 0, 2 } s/\Q$from\E/$to/' \
		"$(build_id_of standin)" $old "$(library_file standin)" >lib/libMIOpen.so.1
	local program=(env "LD_LIBRARY_PATH=$WORK/lib" standin 0 0)

	step "$R" "${program[@]}"
	capture -0 cache gc --older-than 1h --dry-run --json
	assert_json '[.removed_builds[].name]' '["default","tuned"]'
	step "$P" "${program[@]}"
	wait_until is_counted
	capture -0 cache gc --older-than 1h --dry-run --json
	assert_json '[.removed_builds[].name]' '["tuned"]'

	touch -d '3 days ago' "$STORE/v1/default/.used-$old"
	capture -0 as_user bob srun "$P" "${program[@]}"
	wait_until is_counted
	capture -0 cache gc --older-than 1h --json
	assert_json '[.removed_builds[].name]' '["tuned"]'

	touch -d '3 days ago' "$STORE/v1/default/.used-$old"
	capture -0 cache gc --older-than 4d --json
	assert_json .removed_builds '[]'
	capture -0 cache gc --older-than 2d --json
	assert_json '[.removed_builds[].name]' '["default"]'
	refute test -e "$STORE/v1/default"
}
