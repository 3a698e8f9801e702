#!/usr/bin/env bats
# The line with which a step ends.
# shellcheck disable=SC2016

load common
load verified_store

assert_report() {
	assert_equal "$(grep '^miopen-cache:' <<<"$output")" "miopen-cache: n1: $1"
}

short_id() {
	build_id_of "$1" | cut -c-8
}

@test "each mode says what it loaded, compiled and saved" {
	step -w n1 "$P" convs 0 1
	assert_report "ran cold: the store $STORE was empty; $(compiled 1); saved $(shapes 1) to $STORE"
	step -w n1 "$P" convs 0 3
	assert_report "$(loaded 1 2); saved $(shapes 2) to $STORE"
	step -N2 -n4 --ntasks-per-node=2 "$P" convs 0 3
	assert_report "$(loaded 6); nothing new to save"
	step -w n1 "$R" convs 0 1
	assert_report "$(loaded 1); readonly mode saves nothing"
	step -N2 --miopen-cache=isolate convs 0 1
	assert_lines 2 ' compiled=1 '
	assert_report 'ran cold and saves nothing, as the mode is isolate; compiled 1 kernel'
}

@test "a step that needed none of the store's kernels does not say that it was warm" {
	learn 0 100
	step -w n1 "$R" standin --bulk 100 50
	assert_report 'compiled 50 kernels that the cache lacked; readonly mode saves nothing'
}

@test "a node that compiled is not hidden by a first node that did not" {
	learn 0 2
	for option in "$R" "$P"; do
		step -N2 "$option" sh -c 'standin --bulk 0 $((2 + 50 * SLURM_NODEID))'
		assert_lines 2 '^miopen-cache:'
		assert_output "n1: $(loaded 2); "
		assert_output "n2: $(loaded 2 50); "
	done
	assert_output "saved $(shapes 50)"
}

@test "a cold run tells a mistyped name from another build, and names what the store has" {
	learn 0 1
	learn 0 1 "$P,name=tuned"
	step -w n1 "$R,name=tunde" standin 0 1
	assert_said "ran cold: name \"tunde\" is empty in $STORE, which has \"default\" and \"tuned\"; compiled 1 kernel"
	step -w n1 "$P" standin-new 0 1
	assert_output "ran cold: the store has no kernels of this MIOpen build ($(short_id standin-new)), only of $(
		short_id standin) ($(library_of standin)); compiled 1 kernel; saved"
	failing_step "$S" standin-twin 0 1
	assert_lines 1 "n1: ended the program.* no kernels of this MIOpen build \\($(short_id standin-twin)\\), only of .* and "
}

@test "a cold run names the GPU, or the compiler's options" {
	learn 0 1
	step -w n1 "$R" env NOGPU_CUS=104 standin 0 1
	assert_output 'ran cold: the store has no kernels for this GPU (gfx90a68), only for gfx90a6e; compiled 1 kernel'
	step -w n1 "$R" env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 0 1
	assert_output 'no kernels that were compiled with HIPRTC_COMPILE_OPTIONS_APPEND=-O1, only without such variables; '
	step -w n1 "$P,name=fast" env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 0 1
	step -w n1 "$R,name=fast" standin 0 1
	assert_output 'no kernels that were compiled with the default options, only with HIPRTC_COMPILE_OPTIONS_APPEND=-O1; '
}

@test "the cause is named although a later process loaded what the first had compiled" {
	learn 0 1
	script_step "$R,name=tunde" 'standin 0 2; standin 0 2'
	assert_said "$(loaded 2 2); name \"tunde\" is empty"
}

@test "find records that a solver switch withholds are explained" {
	step "$P" env MIOPEN_DEBUG_CONV_DIRECT=0 standin 0 2
	step "$R" standin 0 2
	assert_counts found=0
	assert_said "$(loaded 2); " 'none of .*2 find records.*MIOPEN_DEBUG_CONV_DIRECT=0'
}

@test "a program that crashed before it reached MIOpen gets no advice" {
	failing_step "$P" sh -c 'echo Traceback; exit 1'
	assert_silent
	submit alice "$P" --wrap 'echo Traceback; exit 1'
	await_job
	assert_output Traceback
	assert_silent
	step "$P" true
	assert_said 'no program here used MIOpen'
}

@test "a store that has only a tuning says so" {
	as_user alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$WORK/mine" standin --tune A:1 0 1
	capture -0 as_user alice miopen-cache import "mine/$(perf_file_of standin)" --store "$STORE" --library "$(library_of standin)"
	step -w n1 "$R" standin 0 1
	assert_counts tuned=1
	assert_output "ran cold: the store has no kernels of this MIOpen build ($(short_id standin)), only 1 perf record; "
}

@test "a seed of plain MIOpen files is no store, and the report names import" {
	as_user alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$WORK/mine" standin 0 1
	chmod o-w mine
	step "$R,seed=$WORK/mine" standin 0 1
	assert_cold
	assert_said "seed $WORK/mine, which is no store; miopen-cache import"
}

@test "commands inside a step use that step's store and name, unless they are given others" {
	learn 0 1
	learn 0 2 "$P,store=$PROJECT/other,name=tuned"
	learn 0 3 "$P,store=$PROJECT/other"
	capture -0 as_user alice MIOPEN_CACHE_OPTIONS="store=$STORE" srun -D "$WORK" "$R,store=$PROJECT/other,name=tuned" sh -ec '
		miopen-cache status
		miopen-cache export out
		miopen-cache status --name default --json | jq -c "[.set_by, .caches[].kernels]"
		MIOPEN_CACHE_OPTIONS="store=$1,name=default" miopen-cache status --json | jq -c "[.set_by, .caches[].kernels]"
		MIOPEN_CACHE_RUN=/absent miopen-cache status --json | jq -c "[.set_by, .step]"' sh "$STORE"
	assert_output "Store:  $PROJECT/other (this step's; "
	assert_lines 0 '^default '
	assert_output 'Exported 2 kernels'
	assert_output $'["step",3]\n["variable",1]\n["variable",null]'

	script_step "$R,store=../proj/projA/other" 'cd /; miopen-cache status'
	assert_lines 1 '^tuned .* gfx90a6e +2 +2 +0 '
	assert_lines 1 '^default .* gfx90a6e +3 +3 +0 '
}

@test "status inside a step shows what the step has loaded, compiled and saved so far" {
	learn 0 2
	script_step "$P,checkpoint=1" 'miopen-cache status; standin 0 5
		timeout 60 sh -c "until miopen-cache status | grep -q \"saved 3 kernels, 3 find\"; do sleep 0.1; done"
		miopen-cache status'
	assert_output "Step:   persist; on this node so far it $(loaded 0), and saved nothing"
	assert_output "Step:   persist; on this node so far it $(loaded 2 3), and saved $(shapes 3)"
}

@test "the report goes to standard error, and leaves standard output to the program" {
	capture -0 --separate-stderr as_user alice srun "$P,report=verbose" standin 0 1
	assert_lines 1 .
	# shellcheck disable=SC2154
	output=$stderr
	assert_output "saved $(shapes 1)"
	assert_equal "$(grep -vc '^miopen-cache: ' <<<"$output")" 0
}

@test "a program that fails or is killed still has its report" {
	failing_step "$P" sh -c 'standin 0 1; exit 7'
	assert_equal "$status" 7
	assert_said "saved $(shapes 1)"
	failing_step "$P" standin --kill 1 1
	assert_said "saved $(shapes 1)"
}

@test "report=verbose adds the build, the files, the times and what still had to be compiled" {
	step "$P" convs 0 1
	for option in "$R" "$P"; do
		step -N2 "$option,report=verbose,share=node" convs 0 2
		assert_lines 1 "n1: +build $(build_id_of "$OLD") at .*libMIOpen"
		assert_lines 1 "n1: +file $(kernel_file) .*: 1 kernel in [0-9.]+ ?[KM]"
		assert_lines 1 "n1: +file $(find_file_of "$OLD") .*: 1 find record in [0-9]"
		assert_lines 1 'n1: +still had to compile .*MIOpenConv'
		assert_lines 1 'n1: +time in ms: prepare [0-9.]+, greet [0-9.]+, fetch [0-9.]+, exchange [0-9.]+, save '
		assert_lines 0 'miopen-cache: n2:  '
	done
	step "$P,report=verbose" convs 0 2
	refute_output 'still had to compile'
}

@test "report=quiet says nothing of a step that went well, but tells a fault" {
	capture -0 as_user alice MIOPEN_USER_DB_PATH=/tmp/mine srun "$P,report=quiet" standin 0 1
	assert_silent
	assert_equal "$(stored ukdb)" 1
	step "$R,report=quiet,store=/absent/cache" standin 0 1
	assert_said /absent
}

@test "under the site's default, only a step that uses MIOpen hears of a fault" {
	site_config default=readonly store=/absent/cache
	step true
	assert_equal "$output" ''
	step standin 0 1
	assert_said 'ran cold' /absent
}

@test "the site's default passes over a node without the device" {
	plugin_args default=persist device=/dev/absent
	step standin 0 1
	assert_silent
	assert_nothing_stored
}

@test "a store that anyone may write is refused, with the reason" {
	step "$P" standin 0 1
	chmod o+w "$STORE"
	step "$R" standin 0 1
	chmod o-w "$STORE"
	assert_cold
	assert_said 'ran cold' "$STORE" writ
}

@test "kernels that alone would pass max_store are not saved, and the report says so" {
	site_config max_store=1M
	step "$P" standin --bulk 0 400
	assert_said max_store
	assert_equal "$(stored ukdb)" 0
}
