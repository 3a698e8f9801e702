#!/usr/bin/env bats
# Perf records, which MIOpen writes when it is told to tune.
# shellcheck disable=SC2016

load common
load verified_store

# tune ENFORCE WINNER SHAPE [NAME=VALUE]...: sets $record to what MIOpen's own file holds afterwards.
tune() {
	step "$P" env MIOPEN_FIND_ENFORCE="$1" NOGPU_TUNING="$2" "${@:4}" \
		sh -ec 'convs --tunable $1 1; grep -h . "$MIOPEN_USER_DB_PATH"/*.udb.txt >record' sh "$3"
	record=$(<record)
}

# perf_records [NAME=VALUE]...: prints those that a later job is given.
perf_records() {
	as_user alice srun "$R,report=quiet" env "$@" \
		sh -ec 'convs --tunable 1 1 >&2; grep -h . "$MIOPEN_USER_DB_PATH"/*.udb.txt' | sort
}

perf_record_is_stored() {
	assert_equal "$(stored .udb.txt)" 1
}

@test "the tunings of different jobs add up" {
	tune SEARCH 1 1
	assert_said '1 perf record to'
	first=$record
	tune SEARCH 1 3
	assert_said '1 perf record; saved' '1 perf record to'
	assert_equal "$(wc -l <<<"$record")" 2
	assert grep -qxF "$first" record
	assert_equal "$(perf_records)" "$(sort record)"
	tune SEARCH 2 1
	assert_warm
	assert_said 'nothing new to save'
}

@test "a value that is tuned again replaces the old one, on both builds" {
	for tree in "$OLD" "$NEW"; do
		tune SEARCH 1 1 MIOPEN_TEST_ROOT="$tree"
		first=$record
		tune SEARCH_DB_UPDATE 2 1 MIOPEN_TEST_ROOT="$tree"
		assert test "$record" != "$first"
		assert_equal "$(perf_records MIOPEN_TEST_ROOT="$tree")" "$record"
	done
}

@test "a value may be tuned back to what it was" {
	for value in 1 2 1; do
		step "$P" standin --tune A:$value 0 1
		step "$R" standin --show 0 1
		assert_lines 1 "^perf .*=A:$value$"
	done
}

@test "jobs that tune different solvers for one shape at the same time both count" {
	for solver in A B; do
		background $solver as_user alice srun "$P" standin --tune $solver:1 --wait-after end 0 1
	done
	wait_at_gate end 2
	open_gate end
	await A
	await B
	step "$R" standin --show 0 1
	assert_lines 1 '^perf .*=(A:1;B:1|B:1;A:1)$'
}

@test "a long job that ends late does not bring an old value back" {
	step "$P" standin --tune A:old 0 1
	background long as_user alice srun "$P" standin --tune B:1 --wait-after end 0 1
	wait_at_gate end
	step "$P" standin --tune A:new 0 1
	open_gate end
	await long
	step "$R" standin --show 0 1
	assert_lines 1 '^perf .*=(A:new;B:1|B:1;A:new)$'
}

@test "a value that is tuned again after a checkpoint is saved again" {
	background job as_user alice srun "$P,checkpoint=1" sh -ec 'standin --tune A:9 0 1; gate go; standin --tune A:1 0 1'
	wait_until perf_record_is_stored
	open_gate go
	await job
	step "$R" standin --show 0 1
	assert_lines 1 '^perf .*=A:1$'
}

@test "noise in the kernels' times saves nothing new" {
	step "$P" env NOGPU_JITTER=3 convs 0 2
	before=$(entries_fingerprint)
	step -N2 -n4 "$P" env NOGPU_JITTER=3 convs 0 2
	assert_said 'nothing new to save'
	assert_equal "$(entries_fingerprint)" "$before"
}

@test "after a warm start, records that are appended and records that are rewritten are both saved" {
	run -0 as_user alice srun "$P" standin --tune One:1 0 3
	run -0 as_user alice srun "$P" standin --tune One:1 3 1
	assert_output 'saved 1 kernel, 1 find record, 1 perf record'
	run -0 as_user alice srun "$P" standin --tune One:2 0 1
	assert_output 'saved 0 kernels, 0 find records, 1 perf record'
}
