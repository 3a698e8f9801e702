#!/usr/bin/env bats
# strict mode: a warm program passes, and none ever runs cold.
# shellcheck disable=SC2016

load common
load verified_store

MISSING='miopen-cache: strict mode: this kernel is not in the store'

# No program got as far as to say that all went well.
assert_stopped() {
	assert_lines 0 'shapes=[0-9]+ failed=0'
}

assert_not_started() {
	assert_said 'not started, as strict mode never runs cold' "$@"
	refute test -e started
}

@test "a warm program passes and a missing kernel fails, on both builds, and the store stays as it is" {
	for tree in "$OLD" "$NEW"; do
		step "$P" env MIOPEN_TEST_ROOT="$tree" convs 0 1
		before=$(fingerprint "$STORE")
		step -N2 --ntasks-per-node=2 "$S" env MIOPEN_TEST_ROOT="$tree" convs 0 1
		assert_warm 4
		assert_said "$(loaded 2)" 'strict mode saves nothing'
		failing_step "$S" env MIOPEN_TEST_ROOT="$tree" convs 0 2
		assert_output "$MISSING"
		assert_stopped
		assert_equal "$(fingerprint "$STORE")" "$before"
	done
}

@test "miopen-cache run is as strict as a step" {
	capture ! as_user alice miopen-cache run --mode strict -- touch started
	assert_not_started
	as_user alice miopen-cache run -- convs 0 1
	capture -0 as_user alice miopen-cache run --mode strict -- convs 0 1
	assert_warm
	capture ! as_user alice miopen-cache run --mode strict -- convs 1 1
	assert_output "$MISSING"
	capture ! as_user alice miopen-cache run --mode strict -- miopen-cache exec -- convs 1 1
	assert_output "$MISSING"
}

@test "no task starts on an empty store, also where the plugin is optional" {
	plugin_line | sed s/^required/optional/ | replace_config plugstack.conf
	failing_step -N1 -n4 "$S" touch started
	assert_not_started "$STORE" 'persist first'
}

@test "a batch job fails on an empty store, and is not requeued" {
	submit alice "$S" --wrap 'touch started'
	await_job
	assert_equal "$JOB_STATE" FAILED
	assert_not_started
}

@test "no task starts on a store that fails or hangs" {
	mount_faulty
	site_config "store=$FAULTY/cache" deadline=2
	step "$P" standin 0 1
	for fault in eio hang; do
		faults $fault
		failing_step "$S" touch started
		assert_not_started "$FAULTY/cache"
	done
}

@test "a store that fails after the start ends the program" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	step "$P" standin 0 1
	background job as_user alice srun "$S" standin --wait-before go 0 1
	wait_at_gate go
	faults eio
	open_gate go
	await job
	assert_stopped
	assert_lines 1 'ended the program.*Input/output error'
}

@test "no task starts without the helper or a local directory" {
	step "$P" standin 0 1
	for broken in helper=/absent local=/absent; do
		plugin_args $broken
		failing_step "$S" touch started
		assert_not_started /absent
	done
}

@test "a build or a GPU that the store lacks is ended" {
	step "$P" convs 0 1
	for other in MIOPEN_TEST_ROOT="$NEW" MIOPEN_TEST_ROOT="$THIRD" NOGPU_CUS=104; do
		failing_step "$S" env "$other" convs 0 2
		assert_stopped
		assert_output 'ended the program, as strict mode never runs cold'
		assert_output 'persist first'
	done
}

@test "neither MIOPEN_DISABLE_CACHE nor a directory of the script's takes the guard away" {
	step "$P" convs 0 1
	for setting in MIOPEN_DISABLE_CACHE=1 MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine; do
		capture -0 as_user alice "$setting" srun "$S" convs 0 1
		assert_warm
		failing_step "$S" env "$setting" convs 1 1
		assert_output "$MISSING"
	done
}

@test "a wipe or a copy does not take the guard away" {
	step "$P" convs 0 1
	as_user alice MIOPEN_USER_DB_PATH="$WORK/old" MIOPEN_CUSTOM_CACHE_DIR="$WORK/old" convs 0 1
	for change in 'rm -r "$d"' 'rm -r "$d"; mkdir "$d"' 'rm -f "$d"/*' 'cp old/*.ukdb "$d"' \
		"$(removal_of '/tmp/miopen*')"; do
		echo "$change"
		failing_step "$S" sh -ec "d=\$MIOPEN_USER_DB_PATH; $change; convs 0 2"
		assert_stopped
		assert_output 'strict mode'
	done
}

@test "a second build in the script is held to its own entries" {
	script_step "$P" 'standin 0 2; standin-twin 0 1'
	script_step "$S" 'standin 0 2; standin-twin 0 1; standin 0 2'
	assert_warm 3
	failing_step "$S" sh -ec "standin 0 2; standin-twin 0 2"
	assert_output "$MISSING"
	assert_lines 1 'shapes=2 failed=0'
}

@test "a second build at the same time is held to its own entries too" {
	script_step "$P" 'standin 0 2; standin-twin 0 1'
	failing_step "$S" sh -c 'standin --wait-after end 0 2 & gate end.waiting
		standin-twin 0 1; standin-twin 0 2; code=$?; touch end; wait; exit $code'
	assert_lines 2 'failed=0 compiled=0 .*foreign=0'
	assert_output "$MISSING"
}

@test "with its agent killed, a program that starts fails and does not run cold" {
	step "$P" convs 0 1
	with_agent KILL "$S" convs 0 1
	assert test "$status" != 0
	assert_stopped
	assert_output 'ended the program, as strict mode never runs cold'
}

@test "with its agent killed, a program that runs stays warm and guarded" {
	step "$P" convs 0 2
	background job as_user alice srun -w n1 "$S" sh -ec '{ echo 0 1; gate go; echo 1 1; echo 2 1; } | convs -'
	wait_until grep -q shapes= job.out
	signal KILL "$(agent_pid n1)"
	open_gate go
	await job
	assert test "$status" != 0
	assert_lines 2 'failed=0 compiled=0 cached=1'
	assert_output "$MISSING"
}

@test "a cache that does not fit in max_stage never runs cold" {
	step "$P" standin --bulk 0 400
	site_config max_stage=1M
	failing_step "$S" standin 0 400
	assert_stopped
	assert_output max_stage
}
