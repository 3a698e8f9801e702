#!/usr/bin/env bats
# Job scripts that were written before the plugin came, and still manage MIOpen's cache by themselves.
# shellcheck disable=SC2016

load common
load verified_store

RECIPE='export MIOPEN_USER_DB_PATH=/tmp/mine MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine; rm -rf /tmp/mine; mkdir /tmp/mine'
WIPE='rm -rf "$MIOPEN_USER_DB_PATH"; mkdir -p "$MIOPEN_USER_DB_PATH"'
# Waits until the agent has put the placeholders back, as it has in the time that a real program takes to start.
RESTORED='until [ "$(ls "$MIOPEN_USER_DB_PATH" | grep -c "\.u[fk]db")" -ge 2 ]; do sleep 0.05; done'

# Makes $WORK/old, an ordinary cache of shapes 4 and 5.
make_old_cache() {
	as_user alice MIOPEN_USER_DB_PATH="$WORK/old" MIOPEN_CUSTOM_CACHE_DIR="$WORK/old" "$1" 4 2
}

holds_no_removed_file() {
	[[ -z $(on_node n1 find "/proc/$1/fd" -lname '*.ukdb (deleted)') ]]
}

@test "the option overrides a script's exports, and says so once" {
	batch alice -N2 "$P" --wrap "$RECIPE; srun sh -c 'printenv MIOPEN_USER_DB_PATH; convs 0 1'"
	assert_lines 2 '^/tmp/miopen-cache\.'
	assert_lines 1 'overriding your MIOPEN_USER_DB_PATH'
	assert_lines 2 '^miopen-cache:'
	batch alice -N2 "$P" --wrap "$RECIPE; srun convs 0 1"
	assert_warm 2
}

@test "the site's default yields to a script's exports" {
	site_config default=persist
	batch alice -N2 --wrap "$RECIPE; srun sh -c 'printenv MIOPEN_USER_DB_PATH MIOPEN_CUSTOM_CACHE_DIR; standin 0 1'"
	assert_lines 4 '^/tmp/mine$'
	assert_silent
	assert_nothing_stored
}

@test "a batch script that wipes our directory still has its steps saved and warmed" {
	batch alice -N2 "$P" --wrap "set -e; $WIPE; srun convs 0 1; $WIPE; srun convs 0 1"
	assert_lines 2 '^miopen-cache:'
	assert_output "warmed $(shapes 1)"
	assert_lines 2 ' compiled=0 '
}

@test "a wrapper that sets the variables runs as without us, and one line names them" {
	step -N2 -n4 "$P" sh -ec 'd=/tmp/n$SLURM_NODEID; mkdir -p $d; MIOPEN_USER_DB_PATH=$d MIOPEN_CUSTOM_CACHE_DIR=$d convs 0 1'
	assert_lines 4 'shapes=1 failed=0'
	assert_said MIOPEN_USER_DB_PATH MIOPEN_CUSTOM_CACHE_DIR
	refute_output saved
	assert_equal "$(kernels_in "$(node_tmp n2)/n1/$(kernel_file)")" "$(kernels_for 1)"
	assert_nothing_stored
}

@test "a batch script that exports the variables and has no step is told so" {
	batch alice "$P" --wrap "$RECIPE; standin 0 1"
	assert_said MIOPEN_USER_DB_PATH MIOPEN_CUSTOM_CACHE_DIR
}

@test "a script that changes one of the two variables is told which" {
	step "$P" env MIOPEN_CUSTOM_CACHE_DIR=/tmp/mine convs 0 2
	assert_said 'the script changed MIOPEN_CUSTOM_CACHE_DIR'
	assert_equal "$(stored ukdb)" 0
	step "$P" env MIOPEN_USER_DB_PATH=/tmp/mine convs 1 1
	assert_said 'the script changed MIOPEN_USER_DB_PATH' 'saved 1 kernel, 0 find records'
}

@test "200 wipes under set -e never fail" {
	step "$P" standin 0 2
	step -N1 -n2 "$P" sh -ec "for i in \$(seq 200); do $WIPE; done; $RESTORED; standin 0 3"
	assert_counts cached=2 compiled=1
	assert_said "saved $(shapes 1)"
}

@test "wipes between runs of a program never fail, and lose nothing" {
	script_step "$P" "for i in \$(seq 0 19); do standin --compile-ms 400 \$i 1; $WIPE; done"
	assert_lines 20 'shapes=1 failed=0'
	assert_equal "$(stored ukdb)" 20
}

@test "a program that starts right after a wipe is saved, and is warm or told why not" {
	step "$P" convs 0 1
	step "$P" sh -ec "$WIPE; convs 0 2"
	assert_said "saved "
	[[ $(total cached) == 1 ]] || assert_output 'delete the rm -rf'
	step "$R" convs 0 2
	assert_warm
}

@test "a directory that is removed and left to MIOpen runs cold, is saved, and says so" {
	step "$P" convs 0 1
	step "$P" sh -ec 'rm -rf "$MIOPEN_USER_DB_PATH"; convs 0 2'
	assert_said "saved "
	[[ $(total cached) == 1 ]] || assert_output 'delete the rm -rf'
	step "$R" convs 0 2
	assert_warm
}

@test "a wipe of the content alone is followed by a warm start" {
	step "$P" convs 0 1
	step "$P" sh -ec "convs 1 1; rm -rf \"\$MIOPEN_USER_DB_PATH\"/*; $RESTORED; convs 0 2"
	assert_lines 1 'shapes=2 failed=0 compiled=0'
	assert_said "saved $(shapes 1)"
}

@test "a wipe at the end of a script loses no kernel, and no record of a file that the store knows" {
	step "$P" sh -ec 'convs 0 1; rm -rf "$MIOPEN_USER_DB_PATH"'
	assert_said 'saved 1 kernel'
	step "$P" convs 0 1
	step "$P" sh -ec 'convs 1 1; rm -rf "$MIOPEN_USER_DB_PATH"'
	assert_said "saved $(shapes 1)"
	step "$R" convs 0 2
	assert_warm
}

@test "a wipe of everything named after MIOpen in /tmp costs the cache, and says so" {
	step "$P" sh -ec 'rm -rf /tmp/miopen*; convs 0 1'
	assert_cold
	assert_said 'was removed while the step ran'
}

@test "a changed HOME and TMPDIR move neither the store nor the cache, and keep no lock file" {
	site_config store=%h/.cache/miopen-cache
	mkdir -m 777 home tmp
	batch alice "$P" --wrap "export HOME=$WORK/home TMPDIR=$WORK/tmp; convs 0 1; srun convs 0 1"
	assert_output "to $SHARED/home/alice/.cache/miopen-cache"
	run -0 as_user alice HOME="$WORK/home" TMPDIR="$WORK/tmp" srun "$R" convs 0 1
	assert_warm
	wait_until is_clean
	assert_equal "$(find home tmp -type f)" ''
	store_is_sound alice "$SHARED/home/alice/.cache/miopen-cache"
}

@test "a cache that is copied into an empty directory is used, and not published" {
	make_old_cache convs
	step "$P" sh -ec 'cp -r old/. "$MIOPEN_USER_DB_PATH"; convs 4 3'
	assert_counts cached=2 compiled=1
	assert_said 'not published' 'miopen-cache import'
	assert_nothing_stored
}

@test "a cache that is copied, moved or unpacked over the placeholders is used, and not published" {
	step "$P" standin 0 1
	make_old_cache standin
	before=$(entries_fingerprint)
	for copy in 'cp old/* "$d"' 'cp -a old "$d.new"; mv "$d.new"/* "$d"' 'tar -cC old . | tar -xC "$d"' \
		'rm -r "$d"; cp -r old "$d"'; do
		echo "$copy"
		step "$P" sh -ec "d=\$MIOPEN_USER_DB_PATH; $copy; standin 4 3"
		assert_counts cached=2 compiled=1 found=2
		assert_said 'not published' 'miopen-cache import'
		assert_equal "$(entries_fingerprint)" "$before"
	done
}

# copy_unseen SCRIPT: the agent sees nothing from the script's `gate copy` until the program after it has started. The
# script has the cache in $d, and the names of the kernel and the find file in $1 and $2.
copy_unseen() {
	rm -f copy* start*
	background job as_user alice srun -w n1 "$P" sh -ec \
		"d=\$MIOPEN_USER_DB_PATH; $1; standin --wait-before start 4 3" sh "$(kernel_file)" "$(find_file_of standin)"
	wait_at_gate copy
	agent=$(agent_pid n1)
	signal STOP "$agent"
	open_gate copy
	wait_at_gate start
	signal CONT "$agent"
	open_gate start
	await job
	assert_said 'not published' 'miopen-cache import'
}

@test "a copy is not taken for the work of a program that starts before the agent has seen it" {
	step "$P" standin 0 1
	make_old_cache standin
	for copy in 'exec 5>"$d/$1"; gate copy; cat "old/$1" >&5; exec 5>&-' 'gate copy; rm -r "$d"; cp -r old "$d"'; do
		copy_unseen "$copy"
		assert_counts cached=2 compiled=1
		assert_equal "$(stored ukdb)" 1
	done
}

@test "copied find records are not published, whichever part of the copy the agent saw" {
	step "$P" standin 0 1
	make_old_cache standin
	for copy in 'exec 5>"$d/$2"; gate copy; cat "old/$2" >&5; exec 5>&-' \
		'rm "$d/$1"; cp "old/$1" "$d"; gate copy; rm "$d/$2"; cp "old/$2" "$d"'; do
		copy_unseen "$copy"
		assert_counts found=2
		assert_equal "$(stored ufdb.txt)" 1
	done
}

@test "what a program writes after a wipe is saved, however late the agent looks" {
	step "$P" standin 0 1
	background job as_user alice srun -w n1 "$P" sh -ec \
		'gate wipe; rm "$MIOPEN_USER_DB_PATH"/*; standin --wait-after done 1 1'
	wait_at_gate wipe
	agent=$(agent_pid n1)
	signal STOP "$agent"
	open_gate wipe
	wait_at_gate 'done'
	signal CONT "$agent"
	wait_until holds_no_removed_file "$agent"
	open_gate 'done'
	await job
	assert_said "saved $(shapes 1)"
}

@test "a file that another program has only just made is not leased, as that would fail tar" {
	step "$P" standin 0 1
	# A link looks like a file whose maker is still inside open().
	script_step "$P" 'cd "$MIOPEN_USER_DB_PATH"; rm "$1" "$2"; : >empty; ln empty "$1"; made=$(stat -c %i "$1")
		until [ -e "$2" ]; do sleep 0.05; done
		echo "leases: $(grep -c "LEASE.*:$made " /proc/locks)"' "$(kernel_file)" "$(find_file_of standin)"
	assert_output 'leases: 0'
}

@test "an empty file that the script has made is filled like a placeholder" {
	step "$P" standin 0 1
	script_step "$P" "cd \$MIOPEN_USER_DB_PATH; rm \$1; : >\$1; standin 0 2" "$(kernel_file)"
	assert_counts cached=1 compiled=1
	assert_said "saved $(shapes 1)"
}

@test "a database that is copied in alone does not cost the records that a program makes later" {
	make_old_cache standin
	script_step "$P" 'cp "old/$1" "$MIOPEN_USER_DB_PATH/gfx9066e.ukdb"; standin --compile-ms 1000 0 1' "$(kernel_file)"
	assert_said "saved $(shapes 1)" 'not published'
}

@test "a look at the cache with sqlite3 between two programs costs no entry" {
	script_step "$P" 'standin 0 1; sqlite3 "$MIOPEN_USER_DB_PATH/$1" .tables; standin 1 1' "$(kernel_file)"
	assert_said "saved $(shapes 2)"
}

@test "cp -r of the cache neither spoils nor disarms it" {
	step "$P" convs 0 1
	script_step "$P" 'cp -r "$MIOPEN_USER_DB_PATH" before; convs 0 2; cp -r "$MIOPEN_USER_DB_PATH" after'
	assert_counts cached=1 compiled=1
	assert_said "saved $(shapes 1)"
	assert_equal "$(kernels_in "after/$(kernel_file)")" "$(kernels_for 2)"
}

@test "tar of the cache may be refused, but costs no entry" {
	step "$P" convs 0 1
	script_step "$P" 'set +e; d=$MIOPEN_USER_DB_PATH; tar -cf a.tar -C "$d" .; convs 0 2; tar -cf b.tar -C "$d" .; true'
	assert_counts cached=1 compiled=1
	assert_said "saved $(shapes 1)"
}

@test "another user's closed lock directory gets the task a TMPDIR of its own" {
	need_root
	on_node_as n1 bob mkdir -m 755 /tmp/miopen-lockfiles
	run ! as_user alice srun -w n1 convs 0 1
	step -w n1 "$P" sh -ec 'convs 0 1; echo "$TMPDIR"'
	assert_lines 1 '^/tmp/miopen-cache\.'
	assert_said "saved $(shapes 1)"
	assert_equal "$(on_node n1 find /tmp/miopen-lockfiles -printf '%u %m\n')" 'bob 755'
}

@test "an open lock directory leaves TMPDIR alone, and loses only our lock files" {
	on_node_as n1 alice MIOPEN_USER_DB_PATH=/tmp/own standin 0 1
	before=$(ls "$(node_tmp n1)/miopen-lockfiles")
	step -w n1 "$P" sh -ec 'convs 0 1; echo "TMPDIR=$TMPDIR"; echo locks=$(ls /tmp/miopen-lockfiles | wc -l)'
	assert_lines 1 '^TMPDIR=/tmp$'
	refute_output "locks=$(wc -l <<<"$before")"
	wait_until is_clean
	assert_equal "$(ls "$(node_tmp n1)/miopen-lockfiles")" "$before"
}

@test "MIOPEN_DISABLE_CACHE gets one line that says why nothing was saved" {
	for _ in empty warm; do
		before=$(stored '')
		step -N2 "$P" env MIOPEN_DISABLE_CACHE=1 convs 1 2
		assert_cold 2
		assert_said 'MIOPEN_DISABLE_CACHE is set'
		assert_equal "$(stored '')" "$before"
		step "$P" env MIOPEN_DISABLE_CACHE=0 convs 0 1
	done
	assert_warm
}

@test "MIOPEN_CACHE_OPTIONS serves a job that cannot pass an option, and the option outranks it" {
	batch alice --export=ALL,MIOPEN_CACHE_OPTIONS=persist --wrap 'srun convs 0 1'
	assert_said "saved $(shapes 1)"
	run -0 as_user alice MIOPEN_CACHE_OPTIONS=persist,name=other srun "$R" convs 0 1
	assert_cold
	assert_said 'readonly mode'
	run -0 as_user alice MIOPEN_CACHE_OPTIONS=persist,name=other srun --miopen-cache=name=default convs 0 1
	assert_warm
	run ! as_user alice MIOPEN_CACHE_OPTIONS=presist srun true
	assert_said MIOPEN_CACHE_OPTIONS presist
}

# Prints the variables that we may set.
SHOW='env | grep -E "^(MIOPEN|APPTAINER|SINGULARITY|TMPDIR|type=bind)" | sort'
OWN=(MIOPEN_USER_DB_PATH=/tmp/mine APPTAINERENV_MIOPEN_CUSTOM_CACHE_DIR=/data/mine 'SINGULARITY_MOUNT=type=bind,src=/a,dst=/b')

@test "an inner step with the cache off gets the user's own values back" {
	need_root
	on_node_as n1 bob mkdir -m 755 /tmp/miopen-lockfiles
	expected=$(as_user alice "${OWN[@]}" srun sh -c "$SHOW")
	run -0 as_user alice "${OWN[@]}" srun -w n1 "$P,report=quiet" sh -ec \
		'sh -c "$1" >outer; srun --overlap --miopen-cache=off sh -c "$1"' sh "$SHOW"
	assert_equal "$output" "$expected"
	assert grep -q '^TMPDIR=/tmp/miopen-cache\.' outer
}

@test "a job that a job submits gets the user's own values, and no path that is gone" {
	expected=$(as_user alice "${OWN[@]}" srun sh -c "$SHOW")
	echo "$SHOW" >show
	JOB=$(as_user alice "${OWN[@]}" srun -w n1 "$P,report=quiet" \
		sbatch --parsable --hold --miopen-cache=off -w n2 -o 'job-%j.out' --wrap 'sh show')
	wait_until is_clean
	as_user alice scontrol release "$JOB"
	await_job
	assert_equal "$output" "$expected"
}

@test "the site's default serves a job that a job submits" {
	site_config default=persist
	JOB=$(as_user alice srun -w n1 sh -c 'standin 0 1 >&2; sbatch --parsable --hold -w n2 -o job-%j.out --wrap "standin 0 1"')
	as_user alice scontrol release "$JOB"
	await_job
	assert_warm
}
