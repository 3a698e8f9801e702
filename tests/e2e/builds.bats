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
	assert_said 'ran cold: the store has nothing for this MIOpen build' "saved $(shapes 1)"
	in_turn "$P" "$OLD"
	assert_warm
	failing_step "$S" env MIOPEN_TEST_ROOT="$THIRD" convs 0 1
	assert_said 'the store lacks this MIOpen build'

	old=$(build_id_of "$OLD") new=$(build_id_of "$NEW")
	run -0 as_user alice miopen-cache status
	assert_output "${old:0:8}"
	assert_output "${new:0:8}"
	as_user alice miopen-cache gc --build "$old"
	in_turn "$R" "$NEW" "$OLD"
	assert_compiled 0 1
}

@test "two builds in turn each save their own entries, and are each warm the next time" {
	in_turn "$P" "$OLD" "$NEW"
	assert_cold 2
	assert_said "saved $(shapes 2)"
	for tree in "$OLD" "$NEW"; do
		assert_equal "$(stored ukdb "$tree")" "$(kernels_for 1)"
		assert_equal "$(stored ufdb.txt "$tree")" "$(find_records_for 1)"
	done
	in_turn "$P" "$NEW" "$OLD"
	assert_warm 2
	assert_said "warmed $(shapes 2)" 'nothing new to save'
}

@test "a build that comes back after another finds what it compiled" {
	in_turn "$P" "$OLD" "$THIRD" "$OLD" "$THIRD"
	assert_compiled 1 1 0 0
	assert_said "saved $(shapes 2)"
}

@test "builds of one version and one file name load none of each other's kernels" {
	script_step "$P" 'standin 0 2; standin-twin 1 2; standin 0 4; standin-twin 0 4'
	assert_counts foreign=0
	assert_compiled 2 2 2 2
	script_step "$R" 'standin-twin 0 4; standin 0 4'
	assert_warm 2
	assert_counts found=4
}

@test "builds in turn stay apart in the modes that save nothing" {
	for mode in isolate readonly; do
		script_step --miopen-cache=$mode 'standin 0 2; standin-twin 0 2; standin 0 2'
		assert_counts foreign=0
	done
	refute test -e "$STORE"
}

@test "two builds at the same time publish nothing, and one line says so" {
	script='standin --wait-after "$1" 0 2 & gate "$1-started"; standin-twin --compile-ms 500 2 2; touch "$1"; wait'
	for round in empty warm; do
		before=$(stored '')
		background job as_user alice srun "$P" sh -ec "$script" sh $round
		wait_at_gate $round
		open_gate $round-started
		await job
		assert_lines 2 'shapes=2 failed=0'
		assert_said 'not published: two MIOpen builds used one cache at the same time' 'miopen-cache exec'
		refute_output saved
		assert_equal "$(stored '')" "$before"
		step "$P" standin 9 1
	done
}

@test "two real builds at the same time publish nothing" {
	step "$P" sh -ec 'convs --wait-after end 0 1 & gate end.waiting
		MIOPEN_TEST_ROOT=$1 convs 1 1; touch end; wait' sh "$NEW"
	assert_said 'two MIOpen builds'
	assert_nothing_stored
}

@test "two builds at the same time are both saved under miopen-cache exec" {
	step "$P" sh -ec 'miopen-cache exec -- standin --wait-after end 0 2 & gate end.waiting
		miopen-cache exec -- standin-twin 0 3; touch end; wait'
	assert_counts foreign=0
	assert_equal "$(stored ukdb standin) $(stored ukdb standin-twin)" '2 3'
}

@test "tasks of one step may use different builds" {
	script='set -- standin standin-twin standin-new; shift $SLURM_PROCID; $1 0 2'
	step -N1 -n3 "$P" sh -ec "$script"
	assert_cold 3
	step -N1 -n3 "$R" sh -ec "$script"
	assert_warm 3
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
	assert_said "warmed $(shapes 1)" 'nothing new to save'
}

@test "a GPU that the store does not know gets no other GPU's kernels" {
	step "$P" standin 0 2
	step "$P" sh -ec 'NOGPU_CUS=104 standin 0 2; standin 0 2'
	assert_counts foreign=0
	assert_compiled 2 0
	assert_output "saved $(shapes 2)"
}

# Releases after 7.2 put their kernels in a directory that is named after their version. The builds here do the same
# when they are pointed at it.
VERSIONED='export MIOPEN_CUSTOM_CACHE_DIR=$MIOPEN_CUSTOM_CACHE_DIR/$1.0a1b2c3d; shift; exec "$@"'

@test "kernels in a version's own directory are saved, warmed and guarded" {
	program=(sh -ec "$VERSIONED" sh "$(version_of "$NEW")" env MIOPEN_TEST_ROOT="$NEW" convs)
	step "$P" "${program[@]}" 0 1
	assert_said "saved $(shapes 1)"
	assert_equal "$(stored "0a1b2c3d/$(kernel_file)")" "$(kernels_for 1)"
	step -n2 "$S" "${program[@]}" 0 1
	assert_warm 2
	failing_step "$S" "${program[@]}" 1 1
	assert_output 'this kernel is not in the store'
}

@test "both layouts of the kernel directory live in one store, also after a wipe" {
	script='standin 0 2; sh -ec "$1" sh 3.5.1 standin-new 0 2'
	script_step "$P" "$script" "$VERSIONED"
	assert_cold 2
	script_step "$P" 'rm -r "$MIOPEN_CUSTOM_CACHE_DIR"/*
		until [ -e "$MIOPEN_CUSTOM_CACHE_DIR/3.5.1.0a1b2c3d/$2" ]; do sleep 0.05; done
		'"$script" "$VERSIONED" "$(kernel_file)"
	assert_warm 2
}
