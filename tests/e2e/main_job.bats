#!/usr/bin/env bats
# The main job on real Slurm and real MIOpen: a cold job makes the next one warm.

load common

saved() {
	echo "saved $(kernels_for "$1") kernels, $(find_records_for "$1") find records to $STORE"
}

# warms_the_next TREE SCRIPT: job A runs the script on n1, and job B on n2. The compiler does all its work anew.
warms_the_next() {
	batch alice -w n1 "$P" --wrap "export MIOPEN_TEST_ROOT=$1 AMD_COMGR_CACHE=0; $2"
	assert_cold
	assert_said "n1: ran cold: .*; $(compiled 2); $(saved 2)$"

	batch alice -w n2 "$P" --wrap "export MIOPEN_TEST_ROOT=$1 AMD_COMGR_CACHE=0; $2"
	assert_warm
	assert_said "n2: $(loaded 2); nothing new to save$"
}

@test "a program in the batch script warms the next job on another node" {
	warms_the_next "$OLD" 'convs 0 2'
}

@test "the same with the newer MIOpen" {
	warms_the_next "$NEW" 'convs 0 2'
}

@test "the same under srun inside the batch script" {
	warms_the_next "$OLD" 'srun convs 0 2'
}

@test "the same under salloc" {
	capture -0 as_user alice salloc -w n1 "$P" srun convs 0 2
	assert_output "$(saved 2)"
	capture -0 as_user alice salloc -w n2 "$P" srun convs 0 2
	assert_warm
	assert_output "n2: $(loaded 2)"
}

@test "the same with miopen-cache run, which shares the store with jobs" {
	capture -0 on_node_as n1 alice miopen-cache run -- convs 0 2
	assert_output "$(saved 2)"
	capture -0 on_node_as n2 alice miopen-cache run -- convs 0 2
	assert_warm
	capture -0 as_user alice srun "$R" convs 0 2
	assert_warm
}

@test "MIOpen itself finds the find records of the job before" {
	local tree
	for tree in "$OLD" "$NEW"; do
		capture -0 as_user alice MIOPEN_TEST_ROOT="$tree" MIOPEN_LOG_LEVEL=6 srun -w n1 "$P" convs 0 2
		assert_lines 0 'Find-db record content'
		capture -0 as_user alice MIOPEN_TEST_ROOT="$tree" MIOPEN_LOG_LEVEL=6 srun -w n2 "$P" convs 0 2
		assert_lines "$(find_records_for 2)" 'Find-db record content'
	done
}

@test "#SBATCH takes the option, and the command line beats it" {
	printf '%s\n' '#!/bin/sh' "#SBATCH $P,name=script" 'standin 0 2' >job.sh
	batch alice job.sh
	assert_output "$(saved 2)"
	batch alice "$P,name=typed" job.sh
	assert_cold
	assert_equal "$(ls "$STORE/v1")" $'script\ntyped'
}

@test "in MIOpen's default find mode the second job compiles nothing, and passes strict" {
	step -w n1 "$P" env MIOPEN_FIND_MODE=default convs 0 2
	assert test "$(total compiled)" -gt 0
	for mode in "$R" "$S"; do
		step -w n2 "$mode" env MIOPEN_FIND_MODE=default convs 0 2
		assert_warm
		assert_counts searched=0
	done
}

@test "eight tasks on two nodes have a path each, and one later task has all their kernels" {
	# shellcheck disable=SC2016
	capture -0 as_user alice srun -N2 --ntasks-per-node=4 "$P" sh -c \
		'echo "path $(hostname):$MIOPEN_USER_DB_PATH $MIOPEN_CUSTOM_CACHE_DIR"; convs $SLURM_PROCID 1'
	assert_cold 8
	assert_lines 2 "^miopen-cache: .*$(saved 4)"
	assert_equal "$(grep '^path' <<<"$output" | cut -d: -f2 | cut -d' ' -f1 | sort -u | wc -l)" 8
	assert_equal "$(grep '^path' <<<"$output" | cut -d' ' -f3 | sort -u | wc -l)" 8

	capture -0 as_user alice srun "$R" convs 0 8
	assert_warm
	assert_output "$(loaded 8)"
}

@test "two jobs that finish at the same moment both keep their entries" {
	background a as_user alice srun -w n1 "$P" convs --wait-after end 0 2
	background b as_user alice srun -w n2 "$P" convs --wait-after end 2 2
	wait_at_gate end 2
	open_gate end
	await a
	assert_output "$(saved 2)"
	await b
	assert_output "$(saved 2)"
	capture -0 as_user alice srun "$R" convs 0 4
	assert_warm
}

@test "a job that fails saves what it compiled, and keeps its exit code" {
	capture -7 as_user alice srun "$P" sh -c 'convs 0 2; exit 7'
	assert_output "$(saved 2)"
	# shellcheck disable=SC2016
	capture -137 as_user alice srun "$P" sh -c 'convs 2 2; kill -KILL $$'
	assert_output "$(saved 2)"
}

@test "a checkpoint saves while the job runs, and the report counts it" {
	background long as_user alice srun -w n1 "$P,checkpoint=1" convs --wait-after end 0 2
	wait_at_gate end
	wait_until store_has 2
	capture -0 as_user alice srun -w n2 "$R" convs 0 2
	assert_warm
	open_gate end
	await long
	assert_output "$(saved 2)"
}

store_has() {
	assert_equal "$(stored ukdb) $(stored ufdb.txt)" "$(kernels_for "$1") $(find_records_for "$1")"
}

@test "a step that started on an empty store is warm from what another job saved before its first use of MIOpen" {
	background early as_user alice srun -w n1 "$P" convs --wait-before start 0 1
	wait_at_gate start
	step -w n2 "$P" convs 0 1
	open_gate start
	await early
	assert_warm
	assert_said "$(loaded 1)"
}

@test "alice and bob share their project's store whatever their umask, and carol gets none of it" {
	need_root
	chmod g-s "$PROJECT"
	site_config "store=$SHARED/proj/%a/cache:%h/.cache/miopen-cache" account_suffix=-gpu
	capture -0 as_user alice sh -c "umask 077; srun -A PROJA-gpu $P convs 0 2"
	assert_output "$(saved 2)"
	capture -0 as_user bob sh -c "umask 027; srun -A projA $P convs 0 4"
	assert_output "$(loaded 2 2); $(saved 2)"
	capture -0 as_user alice srun -A proja "$P" convs 0 4
	assert_warm

	capture -0 as_user carol srun -A projA "$P" convs 0 2
	assert_cold
	assert_output "to $SHARED/home/carol/.cache/miopen-cache"
	capture -0 as_user carol srun "$R,store=$STORE" convs 0 1
	assert_cold
	assert_output "Permission denied"
	assert_equal "$(find "$STORE" ! -group 61101 -o -perm /007)" ""
}

@test "the first job on an empty store is saved, however short it is" {
	local program try=0
	for program in standin{,,,}; do
		capture -0 as_user alice srun "$P,name=try$((try += 1))" "$program" 0 2
		assert_output "$(saved 2)"
	done
}
