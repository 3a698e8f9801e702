#!/usr/bin/env bats
# Find records that were made with solvers switched off reach only programs with the same switches.
# shellcheck disable=SC2016

load common
load verified_store

NO_DIRECT=MIOPEN_DEBUG_CONV_DIRECT=0

# records [NAME=VALUE]...: sets $output to the find records that such a standin is given for shapes 0 to 3.
records() {
	step "$R" env "$@" standin --show 0 4
	output=$(grep '^find ' <<<"$output") || true
}

@test "real find records made without the direct solvers never reach a plain job" {
	look=(sh -ec 'convs 1 1; cat "$MIOPEN_USER_DB_PATH"/*.ufdb.txt')
	step "$P" env NOGPU_SOLVERS=all "$NO_DIRECT" convs 0 1
	assert_output ', 1 find record to'

	step "$R" "${look[@]}"
	assert_lines 1 miopenConvolutionFwdAlgo
	step "$R" env NOGPU_SOLVERS=all "$NO_DIRECT" "${look[@]}"
	assert_lines 2 miopenConvolutionFwdAlgoGEMM
}

@test "switched records lie above the plain ones, and kernels are shared" {
	step "$P" standin 0 2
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

@test "a variable that only switches logging on separates nothing" {
	step "$P" env MIOPEN_ENABLE_LOGGING=1 MIOPEN_LOG_LEVEL=5 MIOPEN_DEBUG_LOGGING_QUIETING_DISABLE=1 standin 0 2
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

@test "programs with different switches at the same time save their kernels, but no find record" {
	step "$P" sh -ec "standin --wait-after end 0 1 & gate end.waiting; $NO_DIRECT standin --compile-ms 400 1 1; touch end; wait"
	assert_said 'saved 2 kernels, 0 find records' 'different MIOPEN_DEBUG_* switches'
	assert_equal "$(stored ufdb.txt)" 0
}
