#!/usr/bin/env bats
# An entry is served only to a program that would have made the same, or a worse one, by itself.
# shellcheck disable=SC2016,SC2030,SC2031

load common
load python
load verified_store

setup_file() {
	start_cluster -N 1
	need_python
}

NO_DIRECT=MIOPEN_DEBUG_CONV_DIRECT=0

# records [NAME=VALUE]...: sets $output to the find records that such a standin is given for shapes 0 to 3.
records() {
	step "$R" env "$@" standin --show 0 4
	output=$(grep '^find ' <<<"$output") || true
}

@test "kernels that were compiled with other options never reach a plain program, and stay warm for those options" {
	flush=HIPRTC_COMPILE_OPTIONS_APPEND=-fgpu-flush-denormals-to-zero
	script_step "$P" "$flush convs 0 2; convs 0 1"
	assert_cold 2
	script_step "$R" "$flush convs 0 2; convs 0 2"
	assert_equal "$(grep -o 'compiled=[0-9]*' <<<"$output" | xargs)" 'compiled=0 compiled=1'
}

# search COMMAND...: a step in a mode that trusts a find record. It must search all the same. Sets $best.
search() {
	step "$P" env MIOPEN_TEST_ROOT="$NEW" CONVS_FILTER=1 MIOPEN_FIND_MODE=HYBRID MIOPEN_DEBUG_CONV_IMPLICIT_GEMM=1 \
		MIOPEN_DEBUG_CONV_DIRECT_OCL_FWD1X1=0 "$@"
	assert_counts searched=1
	best=$(grep -oP 'best=\K[0-9.]+' <<<"$output")
	echo "$best from $*"
}

@test "an ordinary program gets the result of its own search, whatever narrower ones were saved before" {
	need_own_system
	narrow=()
	search CONVS_DETERMINISTIC=1 convs 3 1
	narrow+=("$best")
	search MIOPEN_FIND_MODE=default convs 3 1
	narrow+=("$best")
	search CONVS_TITLE=1 MIOPEN_DEBUG_CONV_FFT=0 MIOPEN_DEBUG_CONV_IMPLICIT_GEMM=0 convs 3 1
	narrow+=("$best")
	search python-with-miopen -c 'import convs, os; os.environ["MIOPEN_DEBUG_CONV_IMPLICIT_GEMM"] = "off"
convs.here(3, 1)'
	narrow+=("$best")
	search convs 3 1
	for slower in "${narrow[@]}"; do
		assert awk "BEGIN { exit !($best < $slower) }"
	done
}

@test "a thorough search serves a quicker find mode, and never the reverse" {
	step "$P" env MIOPEN_FIND_MODE=NORMAL standin 0 1
	step "$P" env MIOPEN_FIND_MODE=HYBRID standin 1 1
	step "$P" standin 2 1
	for case in NORMAL:1 HYBRID:2 DYNAMIC_HYBRID:3 FAST:3; do
		step "$R" env MIOPEN_FIND_MODE="${case%:*}" standin 0 3
		assert_counts found="${case#*:}"
	done
}

# changes_later STATEMENT: one process runs shape 0, waits until that is saved, executes the statement and runs shape 1.
changes_later() {
	need_own_system
	background job as_user alice srun "$P,checkpoint=1" python-with-miopen -c "import convs, os
convs.here(0, 1); os.system('LD_PRELOAD= gate saved'); $1; convs.here(1, 1)"
	wait_until record_is_stored
	open_gate saved
	await job
	assert_cold 2
}

record_is_stored() {
	assert_equal "$(stored ufdb.txt)" 1
}

@test "find records that are made after a call of the API has narrowed the search are not published" {
	changes_later 'os.environ["CONVS_DETERMINISTIC"] = "1"'
	assert_said "saved $(kernels_for 2) kernels, 1 find record" 'changed MIOpen.s settings'
}

@test "kernels that are compiled after the compiler's options have changed are not published" {
	changes_later 'os.environ["HIPRTC_COMPILE_OPTIONS_APPEND"] = "-fgpu-flush-denormals-to-zero"'
	assert_said "saved $(shapes 1)" 'changed MIOpen.s settings'
	step "$R" convs 0 2
	assert_counts cached=1 compiled=1
}

@test "switched records lie above the plain ones, and kernels are shared" {
	step "$P" env MIOPEN_FIND_MODE=NORMAL standin 0 2
	step "$P" env "$NO_DIRECT" MIOPEN_FIND_MODE=NORMAL standin 1 2
	assert_counts cached=1 compiled=1 found=1

	step "$R" standin 0 3
	assert_counts compiled=0 found=2
	records
	assert_lines 2 AlgoDirect
	records "$NO_DIRECT"
	assert_lines 3 AlgoGEMM
	assert_lines 1 AlgoDirect
}

@test "only the same switches get a switched record, however they are spelt" {
	step "$P" env "$NO_DIRECT" standin 0 1
	records MIOPEN_DEBUG_CONV_DIRECT=off
	assert_lines 1 AlgoGEMM
	for other in MIOPEN_DEBUG_CONV_DIRECT=1 MIOPEN_DEBUG_CONV_FFT=0; do
		records "$other"
		assert_equal "$output" ''
	done
	records "$NO_DIRECT" MIOPEN_DEBUG_CONV_FFT=0
	assert_equal "$output" ''
}

@test "a variable that only switches logging on, or has its default value, separates nothing" {
	step "$P" env MIOPEN_ENABLE_LOGGING=1 MIOPEN_LOG_LEVEL=5 MIOPEN_DEBUG_LOGGING_QUIETING_DISABLE=1 \
		MIOPEN_DEBUG_CONV_FFT=1 standin 0 2
	records
	assert_lines 2 AlgoDirect
}

@test "programs in turn in one task each get and save the records of their own switches" {
	script_step "$P" "$NO_DIRECT standin 0 2; standin 1 2; $NO_DIRECT standin 0 3"
	assert_equal "$(grep -o 'found=[0-9]*' <<<"$output" | xargs)" 'found=0 found=0 found=3'
	records
	assert_lines 2 AlgoGEMM
	assert_lines 2 AlgoDirect
}

@test "programs with different switches at the same time each save their own records" {
	script_step "$P" "$NO_DIRECT standin --wait-after end 0 2 & gate end.waiting; standin 0 1; touch end; wait"
	assert_counts found=0
	records
	assert_lines 1 '^find '
	assert_lines 1 AlgoDirect
	records "$NO_DIRECT"
	assert_lines 2 '^find '
	assert_lines 0 AlgoDirect
}
