#!/usr/bin/env bats
# The ways in which a program comes by its libMIOpen, and sandboxes that need no image.
# shellcheck disable=SC2016 # the tasks' shells expand these

load common

setup_file() {
	start_cluster -N 1
}

@test "a forked child is warm and saved" {
	cold_then_warm "$OLD" srun "$P" convs --fork 0 1
}

@test "a library loaded late by dlopen under a wheel's name is warm and saved" {
	cold_then_warm "$WHEEL" srun "$P" env MIOPEN_TEST_ROOT="$WHEEL" convs-late 0 1
	capture -0 as_user alice MIOPEN_TEST_ROOT="$WHEEL" srun "$R,report=verbose" convs-late 0 1
	assert_lines 1 "build $(build_id_of "$WHEEL") at .*/torch/lib/libMIOpen.so,"
}

@test "a program that has left its task's process tree is warm and saved" {
	cold_then_warm "$OLD" srun "$P" sh -c 'setsid --fork convs 0 1 | cat'
}

@test "a library replaced while mapped is never taken for its successor" {
	as_user alice srun "$P" convs 0 1
	mkdir lib
	cp "$(library_of "$OLD")" lib/libMIOpen.so.1
	background job as_user alice MIOPEN_TEST_LIBDIR="$WORK/lib" srun "$P" convs --wait-before start 0 2
	wait_at_gate start
	ln -sf "$(library_of "$THIRD")" lib/libMIOpen.so.1
	open_gate start
	await job

	assert_said "$(loaded 1 1); saved $(shapes 1)"
	assert_stored_builds "$OLD"
}

SANDBOX='bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp'
BIND='--bind "$MIOPEN_CACHE_RUN" "$MIOPEN_CACHE_RUN"'

@test "bubblewrap is warm and saved where the run directory is bound, under the build that is inside" {
	cold_then_warm "$THIRD" srun "$P" sh -c "$SANDBOX $BIND"' --ro-bind "$0" "$1" convs 0 1' \
		"$(library_of "$THIRD")" "$(library_of "$OLD")"
}

@test "exec works inside bubblewrap" {
	cold_then_warm "$OLD" srun "$P" sh -c "$SANDBOX $BIND miopen-cache exec -- convs 0 1"
}

@test "bubblewrap without the bind runs cold, and without a word from the loader" {
	as_user alice srun "$P" convs 0 1
	capture -0 as_user alice srun "$P" sh -c "$SANDBOX convs 0 1"
	assert_cold
	refute_output ld.so
	refute_output "saved"
}
