#!/usr/bin/env bats
# Programs that lack the shim: with shim=off, under sg, or because LD_PRELOAD was dropped.
# shellcheck disable=SC2016

load common
load verified_store

setup_file() {
	start_cluster -N 1
}

setup() {
	begin_test
	LIBRARY=library=$(library_of "$OLD")
}

need_sg() {
	need_root
	as_user alice sh -c 'command -v sg' || skip "this system has no sg"
}

@test "shim=off injects nothing, gives each task a directory, and names library= in one line" {
	step "$P" standin 0 1
	before=$(entries_fingerprint)
	step -n2 "$P,shim=off" sh -ec 'echo "cache=$MIOPEN_USER_DB_PATH"; env | grep PRELOAD || standin 0 2'
	assert_cold 2
	assert_caches 2
	assert_said 'ran cold and was not saved' library=PATH
	assert_equal "$(entries_fingerprint)" "$before"
}

@test "with the site's shim=off and library=, a program is saved and then warm, and so is one with the shim" {
	site_config shim=off
	step "$P,$LIBRARY" convs 0 1
	assert_saved 1
	assert_stored_builds "$OLD"
	step -n2 "$P,$LIBRARY" convs 0 1
	assert_warm 2
	assert_said 'warmed 1 kernel' 'nothing new to save'
	site_config
	step "$R" convs 0 1
	assert_warm
}

@test "a step with library= that never uses MIOpen does not claim to have warmed anything" {
	step "$P" standin 0 1
	step "$P,library=$(library_of standin)" true
	assert_said 'no program here used MIOpen'
}

@test "a program under sg runs cold, and one line names exec and library=" {
	need_sg
	step "$P" standin 0 1
	step "$P" sg projA -c 'standin 0 2'
	assert_cold
	assert_said 'ran cold and was not saved' 'miopen-cache exec' library=PATH
	assert_equal "$(stored ukdb)" 1
}

@test "with library=, a program under sg is saved and then warm" {
	need_sg
	step "$P,$LIBRARY" sg projA -c 'convs 0 1'
	assert_saved 1
	assert_stored_builds "$OLD"
	step "$P,$LIBRARY" sg projA -c 'convs 0 1'
	assert_warm
}

@test "exec puts the shim back under sg" {
	need_sg
	cold_then_warm "$OLD" srun "$P" sg projA -c 'miopen-cache exec -- convs 0 1'
	step "$S" sg projA -c 'miopen-cache exec -- convs 0 1'
	assert_warm
}

@test "with library=, a program that has the shim and another build gets and saves only its own" {
	step "$P" standin 0 2
	step "$P,library=$(library_of standin)" standin-twin 0 3
	assert_counts cached=0 found=0
	assert_equal "$(stored ukdb standin) $(stored ukdb standin-twin)" '2 3'
}

@test "with shim=off and library=, exec and the task each have a warm directory, and all are saved" {
	step "$P" standin 0 1
	script_step "$P,shim=off,library=$(library_of standin)" 'for w in 1 2; do
		LOCAL_RANK=$w miopen-cache exec -- sh -c "$1; standin 0 1; standin $w 1"; done; eval "$1"; standin 0 1' \
		'echo cache=$MIOPEN_USER_DB_PATH'
	assert_caches 3
	assert_lines 3 'compiled=0 cached=1'
	assert_saved 2
}

@test "strict with shim=off starts no task without library=, and with it passes a warm program and no other" {
	step "$P" convs 0 1
	failing_step "$S,shim=off" touch started
	assert_said 'not started' library=PATH
	refute test -e started
	step "$S,shim=off,$LIBRARY" convs 0 1
	assert_warm
	failing_step "$S,shim=off,$LIBRARY" convs 1 1
	assert_output 'this kernel is not in the store'
	failing_step "$S,shim=off,library=$(library_of "$THIRD")" env MIOPEN_TEST_ROOT="$THIRD" convs 0 1
	assert_lines 0 'shapes=1 failed=0'
}

@test "strict fails a program under sg, unless library= names its build" {
	need_sg
	step "$P" convs 0 1
	failing_step "$S" sg projA -c 'convs 0 1'
	assert_lines 0 'shapes=1 failed=0'
	assert_output strict-mode-never-runs-cold
	failing_step "$S" sg projA -c 'MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine convs 0 1'
	assert_output 'strict mode never runs cold'
	step "$S,$LIBRARY" sg projA -c 'convs 0 1'
	assert_warm
}

@test "the tuning of a program without the shim reaches the directory that the user had named" {
	for keys in shim=off "shim=off,library=$(library_of standin)"; do
		rm -rf own
		capture -0 as_user alice MIOPEN_USER_DB_PATH=own/new srun "$P,$keys" standin --tune A:1 0 1
		assert grep -q '=A:1$' "own/new/$(perf_file_of standin)"
	done
	refute test -e "$SHARED/home/alice/.config/miopen"
}

@test "under the site's default, a tuning that no store takes reaches the home, as without us" {
	local tunings
	tunings=$SHARED/home/alice/.config/miopen/$(perf_file_of standin)
	site_config default=persist
	step standin --tune Saved:1 0 1
	refute test -e "$tunings"
	step env -u LD_PRELOAD -u MIOPEN_CACHE_RUN standin --tune Unshimmed:1 1 1
	site_config default=readonly
	step standin --tune Unsaved:1 2 1
	assert_equal "$(grep -o '=Uns.*' "$tunings" | sort | xargs)" '=Unsaved:1 =Unshimmed:1'
}
