#!/usr/bin/env bats
# One build's entries never reach another build, nor one GPU's another GPU.
# shellcheck disable=SC2016

load common
load verified_store

# in_turn OPTION TREE...: one task runs shape 0 on each build.
in_turn() {
	script_step "$1" 'MIOPEN_TEST_ROOT=$1 convs 0 1; shift; for tree; do MIOPEN_TEST_ROOT=$tree convs 0 1; done' \
		"${@:2}"
}

# assert_compiled COUNT...: what each program compiled, in order.
assert_compiled() {
	assert_equal "$(grep -oP '\bcompiled=\K[0-9]+' <<<"$output" | xargs)" "$*" || fail "$output"
}

@test "after an upgrade each build has entries of its own, and gc removes one of them" {
	in_turn "$P" "$OLD"
	assert_cold
	in_turn "$P" "$NEW"
	assert_cold
	assert_said 'ran cold: .*MIOpen build' "saved $(shapes 1)"
	in_turn "$P" "$OLD"
	assert_warm
	failing_step "$S" env MIOPEN_TEST_ROOT="$THIRD" convs 0 1
	assert_lines 1 'ended the program.*MIOpen build'

	old=$(build_id_of "$OLD") new=$(build_id_of "$NEW")
	capture -0 as_user alice miopen-cache status
	assert_output "${old:0:8}"
	assert_output "${new:0:8}"
	as_user alice miopen-cache gc --build "$old"
	in_turn "$R" "$NEW" "$OLD"
	assert_compiled 0 1
}

@test "builds in turn each compile and save the same shape, find it when they come back, and are warm the next time" {
	in_turn "$P" "$OLD" "$THIRD" "$NEW" "$OLD" "$THIRD"
	assert_compiled 1 1 1 0 0
	assert_said "saved $(shapes 3)"
	for tree in "$OLD" "$THIRD" "$NEW"; do
		assert_equal "$(stored ukdb "$tree") $(stored ufdb.txt "$tree")" "$(kernels_for 1) $(find_records_for 1)"
	done
	in_turn "$P" "$NEW" "$THIRD" "$OLD"
	assert_warm 3
	assert_said "$(loaded 3)" 'nothing new to save'
}

@test "builds of one version and one file name load none of each other's kernels" {
	script_step "$P" 'standin 0 2; standin-twin 0 2; standin 0 4; standin-twin 0 4'
	assert_counts foreign=0
	assert_compiled 2 2 2 2
	script_step "$R" 'standin-twin 0 4; standin 0 4'
	assert_warm 2
	assert_counts found=4 foreign=0
}

@test "builds in turn stay apart in the modes that save nothing" {
	for mode in isolate readonly; do
		script_step --miopen-cache=$mode 'standin 0 2; standin-twin 0 2; standin 0 2'
		assert_counts foreign=0
		assert_compiled 2 2 0
	done
	refute test -e "$STORE"
}

@test "a build that stays alive gives nothing to another in its task, and both are saved" {
	script_step "$P" 'convs --wait-after end 0 1 & gate end.waiting; MIOPEN_TEST_ROOT=$1 convs 0 1; touch end; wait' "$NEW"
	assert_cold 2
	assert_saved 2
	assert_stored_builds "$OLD" "$NEW"
}

# Two builds of one version and one file name work through the same shapes side by side.
SIDE_BY_SIDE='standin --step-ms 5 0 40 & standin-twin --step-ms 5 0 40; wait $!'

assert_each_has_its_own() {
	script_step "$R" "$SIDE_BY_SIDE"
	assert_warm 2
	assert_counts foreign=0 found=40
}

@test "two builds at the same time each compile and save all of the same shapes" {
	script_step "$P" "$SIDE_BY_SIDE"
	assert_cold 2
	assert_saved 80
	assert_each_has_its_own
}

@test "two builds stay apart, and are saved, with an agent that was stopped before they started" {
	site_config deadline=3
	with_agent STOP "$P" sh -ec "$SIDE_BY_SIDE"
	assert_cold 2
	assert_saved 80
	site_config
	assert_each_has_its_own
}

@test "two builds stay apart, and are saved, with an agent that was killed before they started" {
	with_agent KILL "$P" sh -ec "convs 40 1; MIOPEN_TEST_ROOT=$THIRD convs 40 1; $SIDE_BY_SIDE"
	assert_cold 4
	assert_saved 82
	assert_each_has_its_own
	assert_equal "$(stored ukdb "$OLD") $(stored ukdb "$THIRD")" '1 1'
}

@test "two builds stay apart, and are saved, when the agent is stopped or killed while they run" {
	for signal in STOP KILL; do
		remove_store
		rm -f go* end*
		background job as_user alice srun -w n1 "$P" sh -ec 'for program in standin standin-twin; do
			{ echo 0 1; gate go; echo 1 39; } | $program --wait-after end - & done; wait'
		wait_until has_reports job 2
		agent=$(agent_pid n1)
		signal $signal "$agent"
		open_gate go
		wait_at_gate end 2
		[[ $signal == KILL ]] || signal CONT "$agent"
		open_gate end
		await job
		assert_cold 4
		assert_each_has_its_own
	done
}

@test "tasks of one step may use different builds" {
	script='set -- standin standin-twin standin-new; shift $SLURM_PROCID; $1 0 2'
	step -N1 -n3 "$P" sh -ec "$script"
	assert_cold 3
	step -N1 -n3 "$R" sh -ec "$script"
	assert_warm 3
	assert_counts foreign=0
}

@test "a library without a build id is known by its content" {
	script_step "$P" 'standin-noid 0 2; standin 0 1'
	assert_cold 2
	script_step "$R" 'standin-noid 0 2; standin 0 2'
	assert_counts foreign=0
	assert_compiled 0 1

	mkdir -m 755 patched
	cat "$(library_file standin-noid)" - <<<patch >patched/libMIOpen.so.1
	step "$R" env LD_LIBRARY_PATH="$WORK/patched" standin-noid 0 2
	assert_cold
}

@test "two kinds of GPU in one job stay apart, and both are warm afterwards" {
	script='[ "$SLURMD_NODENAME" = "$1" ] || export NOGPU_ARCH=gfx908:sramecc+:xnack- NOGPU_CUS=120; convs 0 1'
	step -N2 "$P" sh -ec "$script" sh n1
	assert_cold 2
	assert_equal "$(stored "$(kernel_file)") $(stored ukdb)" "$(kernels_for 1) $(kernels_for 2)"
	step -N2 "$P" sh -ec "$script" sh n2
	assert_warm 2
	assert_said "$(loaded 1)" 'nothing new to save'
}

@test "a GPU that the store does not know gets no other GPU's kernels" {
	step "$P" standin 0 2
	step "$P" sh -ec 'NOGPU_CUS=104 standin 0 2; standin 0 2'
	assert_counts foreign=0
	assert_compiled 2 0
	assert_output "saved $(shapes 2)"
}

# Releases after 7.2 put their kernels in a directory that is named after their version.
@test "kernels in a version's own directory are saved, warmed and guarded, beside those of the older layout" {
	script='standin 0 2; STANDIN_VERSIONED=1 standin-new 0 2'
	script_step "$P" "$script"
	assert_cold 2
	assert_saved 4
	assert_equal "$(stored "/$(kernel_file)")" 2
	step -n2 "$S" sh -ec "$script"
	assert_warm 4
	assert_counts foreign=0
	failing_step "$S" env STANDIN_VERSIONED=1 standin-new 2 1
	assert_output 'this kernel is not in the store'
}
