#!/usr/bin/env bats
# Scripts that wipe, fill or copy the directory that our variables name; and MIOpen's lock files.
# shellcheck disable=SC2016

load common
load verified_store

WIPE='rm -rf "$MIOPEN_USER_DB_PATH"; mkdir -p "$MIOPEN_USER_DB_PATH"'

@test "a batch script that wipes our directory still has its steps saved and warmed" {
	batch alice -w n1 "$P" --wrap "set -e; $WIPE; srun standin 0 1; $WIPE; srun standin 0 1"
	assert_lines 2 '^miopen-cache:'
	assert_saved 1
	assert_output "$(loaded 1)"
}

@test "a program that starts right after a wipe of any kind is warm and saved" {
	step "$P" convs 0 1
	for wipe in "$WIPE" 'rm -rf "$MIOPEN_USER_DB_PATH"' 'rm -rf "$MIOPEN_USER_DB_PATH"/*'; do
		script_step "$P" "$wipe; convs 0 1"
		assert_warm
	done
	script_step "$P" "$WIPE; convs 0 2"
	assert_said "$(loaded 1 1); saved $(shapes 1)"
}

@test "wipes before, during and after programs never fail, and lose nothing" {
	script_step "$P" "(until [ -e done ]; do $WIPE; done) & for i in \$(seq 0 9); do standin \$i 1; done
		touch done; wait \$!; rm -r \$MIOPEN_USER_DB_PATH"
	assert_cold 10
	assert_saved 10
}

@test "a wipe of everything named after MIOpen in /tmp costs the cache, and says so" {
	script_step "$P" "$(removal_of '/tmp/miopen*'); convs 0 1"
	assert_cold
	assert_said 'was removed while the step ran'
	refute_output ld.so
}

@test "a changed HOME and TMPDIR move neither the store nor the cache, and keep no lock file" {
	site_config store=%h/.cache/miopen-cache
	mkdir -m 777 home tmp
	batch alice "$P" --wrap "export HOME=$WORK/home TMPDIR=$WORK/tmp; convs 0 1; srun convs 0 1"
	assert_output "to $SHARED/home/alice/.cache/miopen-cache"
	capture -0 as_user alice HOME="$WORK/home" TMPDIR="$WORK/tmp" srun "$R" convs 0 1
	assert_warm
	wait_until is_clean
	assert_equal "$(find home tmp -type f)" ''
	store_is_sound alice "$SHARED/home/alice/.cache/miopen-cache"
}

@test "of a cache that is copied, moved or unpacked there, the records are served and nothing is published" {
	as_user alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}="$WORK/old" standin --tune A:old 4 2
	for copy in 'cp old/* "$d"' 'cp -a old "$d.new"; mv "$d.new"/* "$d"' 'tar -cC old . | tar -xC "$d"' \
		'rm -r "$d"; cp -r old "$d"'; do
		echo "$copy"
		script_step "$P" "d=\$MIOPEN_USER_DB_PATH; $copy; standin 4 1"
		assert_counts found=1 tuned=1
		assert_said 'miopen-cache import'
		assert_equal "$(stored ukdb) $(stored db.txt)" '1 0'
	done
}

@test "cp and tar of the directory succeed between programs, and cost no entry" {
	script_step "$P" 'for i in 0 1; do cp -r "$MIOPEN_USER_DB_PATH" $i; tar -cf $i.tar -C "$MIOPEN_USER_DB_PATH" .
		standin $i 1; done'
	assert_saved 2
}

@test "another user's closed lock directory costs nothing, and steps still pass files through TMPDIR" {
	need_root
	on_node_as n1 bob mkdir -m 755 /tmp/miopen-lockfiles
	capture ! as_user alice srun -w n1 convs 0 1
	cold_then_warm "$OLD" srun -w n1 "$P" convs 0 1
	step -w n1 "$P" env MIOPEN_TEST_ROOT="$NEW" sh -ec 'convs 0 1; echo passed >"$TMPDIR/note"'
	assert_saved 1
	step -w n1 "$P" sh -ec 'echo "$TMPDIR $(cat "$TMPDIR/note")"'
	assert_lines 1 '^/tmp passed$'
	assert_equal "$(on_node n1 find /tmp/miopen-lockfiles -printf '%u %m\n')" 'bob 755'
}

@test "an open lock directory neither gains nor loses a file" {
	on_node_as n1 alice MIOPEN_{USER_DB_PATH,CUSTOM_CACHE_DIR}=/tmp/own standin 0 1
	before=$(ls "$(node_tmp n1)/miopen-lockfiles")
	step -w n1 "$P" sh -ec 'convs 0 1; ls /tmp/miopen-lockfiles >during'
	wait_until is_clean
	assert_equal "$(<during)" "$before"
	assert_equal "$(ls "$(node_tmp n1)/miopen-lockfiles")" "$before"
}
