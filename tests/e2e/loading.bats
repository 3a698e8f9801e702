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
	run -0 as_user alice MIOPEN_TEST_ROOT="$WHEEL" srun "$R,report=verbose" convs-late 0 1
	assert_lines 1 "build $(build_id_of "$WHEEL") at .*/torch/lib/libMIOpen.so$"
}

@test "a program that has left its task's process tree is warm and saved" {
	cold_then_warm "$OLD" srun "$P" sh -c 'setsid --fork convs 0 1 | cat'
}

@test "two builds, one after the other in one task, each load and save only their own" {
	local both='MIOPEN_TEST_ROOT=$1 convs 0 $0; MIOPEN_TEST_ROOT=$2 convs 0 $0'
	run -0 as_user alice srun "$P" sh -c "$both" 1 "$OLD" "$THIRD"
	assert_cold 2
	assert_saved 2
	assert_stored_builds "$OLD" "$THIRD"

	run -0 as_user alice srun "$P" sh -c "$both" 2 "$THIRD" "$OLD"
	assert_lines 2 " compiled=$(kernels_for 1) cached=$(kernels_for 1) "
	assert_saved 2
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

	# Yama decides whether one process may read another's memory.
	if [[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) == [1-3] ]]; then
		assert_cold
		assert_lines 1 '^miopen-cache: .*was deleted or replaced while the program ran'
	else
		assert_counts compiled="$(kernels_for 1)" cached="$(kernels_for 1)"
		assert_saved 1
	fi
	assert_stored_builds "$OLD"
}

# An opener that the agent overlooks goes on by itself when the kernel breaks the lease, after 45 s.
SG=(timeout 40 sg projA -c)

need_sg() {
	as_user alice sh -c 'command -v sg' || skip "this system has no sg"
}

@test "a program under sg runs cold and is told of library=, with an empty store and a warm one" {
	need_root
	need_sg
	for _ in empty warm; do
		run -0 as_user alice srun "$P" "${SG[@]}" 'convs 0 2'
		assert_cold
		assert_lines 1 '^miopen-cache: .*under sg.*library=PATH'
		refute_output "saved"
		as_user alice srun "$P" convs 0 1
	done
}

@test "with library=, a program under sg is warm and saved" {
	need_root
	need_sg
	P=$P,library=$(library_of "$OLD") cold_then_warm "$OLD" srun "$P" "${SG[@]}" 'convs 0 1'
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

@test "bubblewrap without the bind runs cold, and one line says that our cache went unused" {
	as_user alice srun "$P" convs 0 1
	run -0 as_user alice srun "$P" sh -c "$SANDBOX convs 0 1"
	assert_cold
	assert_lines 1 '^miopen-cache: .*MIOPEN_USER_DB_PATH'
	refute_output "saved"
}
