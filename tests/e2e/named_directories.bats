#!/usr/bin/env bats
# Job scripts, wrappers and programs that name MIOpen's directories themselves.
# shellcheck disable=SC2016

load common
load python
load verified_store

RECIPE='export MIOPEN_USER_DB_PATH=/tmp/mine MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine; rm -rf /tmp/mine; mkdir /tmp/mine'

setup_file() {
	start_cluster
	need_python
	begin_test
	as_user alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}=/tmp/tuned MIOPEN_FIND_ENFORCE=SEARCH NOGPU_TUNING=2 \
		convs --tunable 1 1
	cp -a "$(node_tmp login)/tuned" "$BATS_FILE_TMPDIR"
	cd /
}

# put_tuned DIR: the records of a tuning of shape 1, in which another candidate won than does by default. Sets $TUNING.
put_tuned() {
	as_user alice mkdir -p "$1"
	cp -a "$BATS_FILE_TMPDIR"/tuned/*db.txt "$1"
	TUNING=$(cat "$1"/*.udb.txt)
	assert test -n "$TUNING"
}

# Runs shape 1, and prints the perf records that MIOpen says it has read.
READ_TUNING='MIOPEN_LOG_LEVEL=6 convs --tunable 1 1 2>log; sed -n "s/.*\[GetValues\] /read /p" log'

@test "a site's recipe in the batch script is warm in the next job, with the option and under the site's default" {
	batch alice -N2 "$P" --wrap "$RECIPE; srun sh -c 'convs \$SLURM_PROCID 1'"
	assert_cold 2
	assert_lines 2 "saved $(shapes 1)"
	refute_output overrode
	site_config default=persist
	batch alice -N2 --wrap "$RECIPE; srun convs 0 2"
	assert_warm 2
	assert_said "$(loaded 2)"
	assert_equal "$(find "$(node_tmp n1)/mine" "$(node_tmp n2)/mine" -type f)" ''
}

@test "a batch script that exports both and has no step is warm and saved, also under the site's default" {
	batch alice -w n1 "$P" --wrap "$RECIPE; convs 0 1"
	assert_saved 1
	site_config default=persist
	batch alice -w n2 --wrap "$RECIPE; convs 0 2"
	assert_said "$(loaded 1 1); saved $(shapes 1)"
}

@test "a wrapper that names a directory for each node is warm and saved in every task" {
	wrapper='d=/tmp/n$SLURM_NODEID; mkdir -p $d; MIOPEN_USER_DB_PATH=$d MIOPEN_CUSTOM_CACHE_DIR=$d convs $SLURM_LOCALID 1'
	step -N2 --ntasks-per-node=2 "$P" sh -ec "$wrapper"
	assert_equal "$(stored ukdb)" "$(kernels_for 2)"
	step -N2 --ntasks-per-node=2 "$P" sh -ec "$wrapper"
	assert_warm 4
	assert_said 'nothing new to save'
}

@test "a script that changes one of the two variables, or unsets both, is warm and saved" {
	cold_then_warm "$OLD" srun "$P" env MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine convs 0 1
	step "$P" env MIOPEN_USER_DB_PATH=/tmp/mine convs 0 1
	assert_warm
	step "$P" env -u MIOPEN_USER_DB_PATH -u MIOPEN_CUSTOM_CACHE_DIR convs 0 1
	assert_warm
	assert_equal "$(find "$SHARED/home/alice" -iname '*miopen*')" ''
}

@test "Python that puts a temporary directory into os.environ is warm and saved" {
	need_own_system
	cold_then_warm "$OLD" srun "$P" python-with-miopen -c 'import convs, os, tempfile
with tempfile.TemporaryDirectory() as own:
    os.environ.update(MIOPEN_USER_DB_PATH=own, MIOPEN_CUSTOM_CACHE_DIR=own)
    convs.here(0, 1)'
}

@test "both variables are set for a user who exported only one" {
	capture -0 as_user alice MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine srun "$P" printenv MIOPEN_USER_DB_PATH MIOPEN_CUSTOM_CACHE_DIR
	assert_lines 2 '^/tmp/miopen-cache\.'
}

@test "a directory with a kernel database stands under the site's default, and an option overrides it in one line" {
	own=(MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}"=$WORK/own")
	as_user alice "${own[@]}" convs 0 1
	site_config default=persist
	capture -0 as_user alice "${own[@]}" srun convs 0 2
	assert_counts cached=1 compiled=1
	assert_silent
	assert_nothing_stored

	before=$(fingerprint own)
	capture -0 as_user alice "${own[@]}" srun -N2 "$P" convs 0 1
	assert_lines 1 'overrode your MIOPEN_USER_DB_PATH'
	assert_equal "$(stored ukdb)" "$(kernels_for 1)"
	assert_equal "$(fingerprint own)" "$before"
}

@test "an empty directory on shared storage stands under the site's default, and an option overrides it in one line" {
	mount_faulty
	site_config default=persist
	step env TMPDIR=/dev/shm MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$FAULTY/first" standin 0 1
	assert_silent
	assert_equal "$(kernels_in "$FAULTY_BACKING/first/$(kernel_file)")" 1
	assert_nothing_stored
	step "$P" env MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$FAULTY/second" standin 0 1
	assert_said 'overrode your MIOPEN_USER_DB_PATH' "saved $(shapes 1)"
	assert_equal "$(find "$FAULTY_BACKING" -path '*/second/*')" ''
}

@test "an option overrides MIOPEN_DISABLE_CACHE in one line, and the user's library is still preloaded" {
	old_way=(MIOPEN_DISABLE_CACHE=1 LD_PRELOAD=libgcc_s.so.1)
	cold_then_warm "$OLD" "${old_way[@]}" srun "$P" sh -c 'convs 0 1; grep -o "libgcc_s.*" /proc/self/maps'
	assert_said 'overrode your MIOPEN_DISABLE_CACHE'
	assert_output libgcc_s.so.1

	site_config default=persist
	capture -0 as_user alice "${old_way[@]}" srun convs 0 1
	assert_cold
	assert_silent
	step env MIOPEN_DISABLE_CACHE=0 convs 0 1
	assert_warm
}

@test "tunings in a directory that the user names are served in every mode, stay as they are and are not published" {
	put_tuned "$WORK/tuned"
	before=$(fingerprint tuned)
	site_config default=persist
	for option in "$P" --export=ALL "$R" --miopen-cache=isolate "$S"; do
		capture -0 as_user alice MIOPEN_USER_DB_PATH="$WORK/tuned" srun "$option" sh -ec "$READ_TUNING"
		assert_output "read $TUNING"
		assert_said 'your own' import
	done
	script_step "$P" "export MIOPEN_USER_DB_PATH=tuned; $READ_TUNING"
	assert_output "read $TUNING"
	assert_equal "$(fingerprint tuned)" "$before"
	assert_equal "$(stored .udb.txt)" 0
}

@test "tunings in the home are served, with the option and under the site's default, and are not published" {
	put_tuned "$SHARED/home/alice/.config/miopen"
	before=$(fingerprint "$SHARED/home/alice")
	site_config default=persist
	for option in "$P" --export=ALL; do
		script_step "$option" "$READ_TUNING"
		assert_output "read $TUNING"
	done
	assert_equal "$(fingerprint "$SHARED/home/alice")" "$before"
	assert_equal "$(stored .udb.txt)" 0
}

@test "a named directory's records lie above the store's, and the home's beneath them" {
	as_user alice MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels standin --tune A:home 0 3
	as_user alice MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels MIOPEN_USER_DB_PATH="$WORK/named" standin --tune A:named 0 1
	step "$P" standin --tune A:store 0 2
	step "$R" env MIOPEN_USER_DB_PATH="$WORK/named" standin --show 0 3
	assert_equal "$(sed -n 's/^perf .*=A://p' <<<"$output" | xargs)" 'named store home'
}

@test "a directory of tunings that is given as a seed is said to be no store, with import as the remedy" {
	put_tuned "$WORK/tuned"
	step "$R,seed=$WORK/tuned" standin 0 1
	assert_said "$WORK/tuned" 'no store|not a store' 'miopen-cache import'
}
