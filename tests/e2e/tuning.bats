#!/usr/bin/env bats
# Perf records, which MIOpen writes when it is told to tune.
# shellcheck disable=SC2016

load common
load python
load verified_store

setup_file() {
	start_cluster
	need_python
}

# tune ENFORCE WINNER SHAPE [NAME=VALUE]...: sets $record to what the script then finds where our variable points.
tune() {
	step "$P" env MIOPEN_FIND_ENFORCE="$1" NOGPU_TUNING="$2" "${@:4}" \
		sh -ec 'convs --tunable $1 1; grep -h . "$MIOPEN_USER_DB_PATH"/*.udb.txt >record' sh "$3"
	record=$(<record)
}

# perf_records COUNT [NAME=VALUE]...: prints those that MIOpen reads in a later job, for the first so many odd shapes.
perf_records() {
	as_user alice srun "$R" env MIOPEN_LOG_LEVEL=6 "${@:2}" \
		sh -ec 'for shape in $(seq 1 2 $((2 * $1))); do convs --tunable $shape 1; done' sh "$1" 2>&1 |
		sed -n '/FwdAlgo/d; s/.*\[GetValues\] \(.*:[0-9,]*$\)/\1/p' | sort -u
}

perf_record_is_stored() {
	assert_equal "$(stored .udb.txt)" 1
}

@test "the tunings of different jobs add up" {
	tune SEARCH 1 1
	assert_said '1 perf record to'
	first=$record
	tune SEARCH 1 3
	assert_said '1 perf record to'
	assert_equal "$(wc -l <<<"$record")" 2
	assert grep -qxF "$first" record
	assert_equal "$(perf_records 2)" "$(sort record)"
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
		assert_equal "$(perf_records 1 MIOPEN_TEST_ROOT="$tree")" "$record"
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
	capture -0 as_user alice srun "$P" standin --tune One:1 0 3
	capture -0 as_user alice srun "$P" standin --tune One:1 3 1
	assert_output 'saved 1 kernel, 1 find record, 1 perf record'
	capture -0 as_user alice srun "$P" standin --tune One:2 0 1
	assert_output 'saved 0 kernels, 0 find records, 1 perf record'
}

# Tunes shape 1, and at once copies the results as a tuning recipe does.
TUNE='MIOPEN_FIND_ENFORCE=SEARCH convs --tunable 1 1'
COPY='rm -rf results; mkdir results; cp "$MIOPEN_USER_DB_PATH"/*db.txt results'

assert_results() {
	assert_equal "$(grep -c . "results/$(perf_file_of "$OLD")") $(grep -c . "results/$(find_file_of "$OLD")")" '1 1'
}

@test "a script finds its results in the directory that it names, on an empty store and on a warm one" {
	for store in empty warm; do
		script_step "$P" "export MIOPEN_USER_DB_PATH=\$PWD/$store; $TUNE; $COPY"
		assert_results
	done
	assert_warm
	perf_record_is_stored
}

@test "the results are in a directory that was exported before srun, and in ours, on an empty store and a warm one" {
	for store in empty warm; do
		capture -0 as_user alice MIOPEN_USER_DB_PATH="$WORK/$store" srun "$P" sh -ec "$TUNE; $COPY"
		assert_results
		assert cmp {results,$store}/"$(perf_file_of "$OLD")"
	done
}

@test "results are added to the records that the user's directory has, and a run that tunes nothing adds none" {
	own=MIOPEN_USER_DB_PATH=$WORK/own
	as_user alice "$own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels standin --tune A:old 0 2
	step -N2 "$P" env "$own" sh -c 'standin --tune A:new $((1 + SLURM_PROCID)) 1'
	assert_equal "$(cut -d= -f2 "own/$(perf_file_of standin)" | sort | xargs)" 'A:new A:new A:old'
	before=$(fingerprint own)
	step "$P" env "$own" standin 0 8
	assert_equal "$(fingerprint own)" "$before"
}

@test "a process that leaves by _exit has returned its results" {
	need_own_system
	script_step "$P" "export MIOPEN_USER_DB_PATH=\$PWD/own MIOPEN_FIND_ENFORCE=SEARCH CONVS_FILTER=1
		python-with-miopen -c 'import convs, os; convs.here(1, 1); os._exit(0)'; $COPY"
	assert_results
}

@test "the results of a process that is killed reach the user's directory by the step's end" {
	background job as_user alice MIOPEN_USER_DB_PATH="$WORK/own" srun "$P" standin --tune A:1 --wait-after never 0 1
	wait_at_gate never
	signal KILL "$(gate_pids never)"
	await job
	assert grep -q =A:1 "own/$(perf_file_of standin)"
}

@test "with the agent dead the results are returned all the same, beside the user's earlier ones" {
	with_agent KILL "$P" sh -ec "$TUNE; $COPY"
	assert_results
	as_user alice MIOPEN_USER_DB_PATH="$WORK/own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels standin --tune A:old 0 2
	with_agent KILL "$P" env MIOPEN_USER_DB_PATH="$WORK/own" standin --tune A:new 1 2
	capture -0 as_user alice MIOPEN_USER_DB_PATH="$WORK/own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels standin --show 0 3
	assert_equal "$(sed -n 's/^perf .*=A://p' <<<"$output" | xargs)" 'old new new'
}

@test "with the agent dead, processes that tune different shapes again do not undo each other" {
	own=(MIOPEN_USER_DB_PATH="$WORK/own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels)
	as_user alice "${own[@]}" standin --tune A:old 0 3
	with_agent KILL "$P" env "${own[0]}" MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE sh -ec \
		'standin --tune A:new --wait-after end 0 1 & gate end.waiting; standin --tune A:new 1 1; touch end; wait'
	assert_equal "$(grep -c . "own/$(perf_file_of standin)")" 3
	capture -0 as_user alice "${own[@]}" standin --show 0 3
	assert_equal "$(sed -n 's/^perf .*=A://p' <<<"$output" | xargs)" 'new new old'
}

@test "with the agent dead, processes that tune different solvers of one shape do not undo each other" {
	own=(MIOPEN_USER_DB_PATH="$WORK/own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels)
	as_user alice "${own[@]}" standin --tune A:old 0 1
	with_agent KILL "$R" env "${own[0]}" MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE sh -ec \
		'standin --tune B:b --wait-after end 0 1 & gate end.waiting
		standin --tune C:c 0 1; standin --tune A:new 0 1; touch end; wait'
	assert_equal "$(sed -n 's/.*=//p' "own/$(perf_file_of standin)" | tr ';' '\n' | sort | xargs)" 'A:new B:b C:c'
}

@test "a tuning that is asked for through the API leaves its results in each new directory, also on a warm store" {
	for directory in cold warm; do
		step "$P" env CONVS_EXHAUSTIVE=1 MIOPEN_USER_DB_PATH="$WORK/$directory" convs --tunable 1 1
	done
	assert_warm
	assert grep -q = cold/*.udb.txt
	assert_equal "$(cat warm/*.udb.txt)" "$(cat cold/*.udb.txt)"
}
