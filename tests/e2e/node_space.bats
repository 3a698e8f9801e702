#!/usr/bin/env bats
# What a step takes of a node's disk: max_stage, and a `local` that runs short.
# shellcheck disable=SC2016,SC2155

load common

teardown() {
	[[ ! -d $SHARED/small ]] || on_node login umount --lazy "$SHARED/small"
	end_test
}

# mount_small SIZE: $SHARED/small is the site's `local`, and has that size.
mount_small() {
	need_root
	mkdir "$SHARED/small"
	on_node login mount -t tmpfs -o "size=$1,mode=1777" tmpfs "$SHARED/small"
	site_config "local=$SHARED/small"
}

small_free() {
	on_node login df -B1 --output=avail "$SHARED/small" | tail -n 1
}

# fill_small KILOBYTES: somebody else takes all of $SHARED/small but so much.
fill_small() {
	on_node n1 fallocate -l $(($(small_free) - ($1 << 10))) "$SHARED/small/ballast"
}

small_has_free() {
	assert test "$(small_free)" -gt $(($1 << 20))
}

# staged_bytes: the space that steps hold in the /tmp of n1.
staged_bytes() {
	du -csB1 "$(node_tmp n1)"/miopen-cache.* | awk 'END { print $1 }'
}

# own_cache_bytes COUNT: the size of MIOpen's own kernel database with so many shapes.
own_cache_bytes() {
	as_user alice "TMPDIR=$WORK" MIOPEN_CUSTOM_CACHE_DIR=own MIOPEN_USER_DB_PATH=own standin --bulk 0 "$1" >/dev/null
	stat -c %s own/*.ukdb
}

# fill_store THOUSANDS: the store has so many thousand shapes, from 0 on. Each thousand is learned once for all tests.
fill_store() {
	local part kept=$BATS_FILE_TMPDIR/store
	for ((part = $1; part > 0; part--)); do
		[[ ! -e $kept$part ]] || { cp -a "$kept$part" "$STORE" && break; }
	done
	while ((part < $1)); do
		learn $((1000 * part++)) 1000
		wait_until is_clean
		cp -a "$STORE" "$kept$part"
	done
}

# Two system directories. `system` has kernels of its own, so each process needs a copy of ours; `none` is empty.
make_system_kernels() {
	as_user alice "TMPDIR=$WORK" MIOPEN_CUSTOM_CACHE_DIR=system MIOPEN_USER_DB_PATH=unused standin 90000 1 >/dev/null
	sqlite3 system/*.ukdb 'PRAGMA journal_mode=DELETE' >/dev/null
	mv system/*.ukdb system/gfx90a.kdb
	chmod -R a+rX system
	mkdir -m 755 none
}

# For a task: runs shapes FIRST COUNT, waits at the gate `more`, and runs other shapes in the same process.
TWO_PARTS='{ echo "$0 $1"; gate more; echo "$2 $3"; } | { shift 3; exec standin "$@" -; }'

@test "local is full, or all but full: MIOpen is not sent there" {
	mount_small 8M
	for free in 16 0; do
		on_node n1 fallocate -l $((8192 - free))K "$SHARED/small/ballast"
		step -w n1 "$P" standin 0 5
		assert_counts
		assert_said "$SHARED/small.*runs without the cache"
	done
}

@test "local is on overlayfs, as on a node without a disk: a running program is not taken for ended" {
	learn 0 2
	mount_small 100M
	on_node login env -C "$SHARED/small" sh -ec 'mkdir lower work top; mkdir -m 1777 upper
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay top'
	site_config "local=$SHARED/small/top"
	step -w n1 "$P" standin 0 4
	assert_counts cached=2 compiled=2
	assert_said 'saved 2 kernels'
}

@test "local is short: the copies take at most half of it" {
	fill_store 2
	mount_small 24M
	background step as_user alice srun -w n1 -n2 "$P" standin --bulk --wait-after end 1990 20
	wait_at_gate end 2
	small_has_free 11
	open_gate end
	await step
	assert_lines 2 'shapes=20 failed=0'
	assert_said 'only the newest [0-9]+ of 2000 kernels.*half of the free space'
	site_config
	assert_stored 0 2010
}

@test "8 tasks and 5,000 kernels take at most one and a half copies" {
	fill_store 5
	background step as_user alice srun -w n1 -n8 "$P" standin --wait-after end 4990 10
	wait_at_gate end 8
	local used=$(staged_bytes) copy=$(own_cache_bytes 5000)
	echo "# 8 tasks take $used bytes, and one cache of MIOpen's $copy" >&3
	assert_at_most "$used" $((copy * 3 / 2))
	open_gate end
	await step
	assert_warm 8
	assert_said 'loaded 80 kernels from the cache, compiled 0; nothing new'
}

@test "a process that is alone in a cold job costs one copy beside its own, and the next one gets its kernels" {
	background step as_user alice srun -w n1 "$P,checkpoint=0" sh -ec \
		'standin --bulk --wait-after end 0 1000; standin --bulk 0 1000'
	wait_at_gate end
	# Records are collected after their kernels.
	wait_until sh -c 'grep -qs ufdb.txt "$0"/outbox/*' "$(run_dir)"
	wait_until agent_is_asleep
	local used=$(staged_bytes) copy=$(own_cache_bytes 1000)
	echo "# one process takes $used bytes, and its own cache $copy" >&3
	assert_at_most "$used" $((copy * 9 / 4))
	open_gate end
	await step
	assert_lines 1 'compiled=0 cached=1000 '
	assert_said 'saved 1000 kernels'
}

@test "a process that started before the node had any kernels is served" {
	background step as_user alice srun -w n1 "$R" sh -c \
		'{ echo 0 1; gate second; convs 1 1 >&2; gate more; echo 1 1; } | convs -'
	wait_until has_reports step 1
	assert_equal "$(find "$(run_dir)" -name '*.kdb')" ''
	open_gate second
	wait_at_gate more
	wait_until sh -c 'for f in "$0"/processes/*/cache/*.ufdb.txt; do test "$(grep -c = "$f")" = 2 || exit; done' "$(run_dir)"
	open_gate more
	await step
	assert_counts
	assert_equal "$(total compiled) $(total cached)" '2 1'
}

@test "8 tasks stay within max_stage, get the newest entries that fit, and the report says so" {
	fill_store 1
	await_next_second
	learn 1500 50
	make_system_kernels
	local system
	for system in 8:none 48:system; do
		site_config "max_stage=${system%:*}M"
		rm -f end end.waiting
		background step as_user alice "MIOPEN_SYSTEM_DB_PATH=$WORK/${system#*:}" \
			srun -w n1 -n 8 "$R" standin --bulk --wait-after end 1500 50
		wait_at_gate end 8
		assert_at_most "$(staged_bytes)" $((${system%:*} << 20))
		assert test "$(staged_bytes)" -gt $((${system%:*} << 19))
		open_gate end
		await step
		assert_warm 8
		assert_said "only the newest [0-9]+ of 1050 kernels fit on the node, within max_stage \(${system%:*}M\)"
	done
}

@test "two steps of a job share one max_stage" {
	fill_store 1
	site_config max_stage=16M
	submit alice -w n1 -n 4 "$R,report=verbose" --wrap '
		srun -n 2 --overlap standin --wait-after end 0 1 &
		gate second
		srun -n 2 --overlap standin --wait-after end 0 1
		wait'
	wait_at_gate end 2
	open_gate second
	wait_at_gate end 4
	assert_at_most "$(staged_bytes)" $((16 << 20))
	open_gate end
	await_job
	assert_lines 1 ': 1000 kernels in '
	assert_lines 1 'only the newest [0-9]+ of 1000 kernels'
}

@test "four steps that start at once share one max_stage" {
	fill_store 2
	site_config max_stage=24M
	submit alice -w n1 -n 4 "$R" --wrap '
		for step in 1 2 3 4; do srun -n 1 --overlap standin --wait-before start --wait-after end 0 1 & done
		wait'
	wait_at_gate start 4
	open_gate start
	wait_at_gate end 4
	assert_at_most "$(staged_bytes)" $((24 << 20))
}

@test "past max_stage, an older workload is warm in its second run" {
	fill_store 2
	await_next_second
	site_config max_stage=6M
	step -w n1 "$P" standin 0 50
	assert_cold
	assert_said 'saved 50 kernels'
	step -w n2 "$P" standin 0 50
	assert_warm
}

@test "16 jobs of two users at once do not fill a local of 100 MB, and no program fails" {
	fill_store 2
	mount_small 100M
	local job users=(alice bob)
	install -m 666 /dev/null start.waiting
	install -m 666 /dev/null end.waiting
	for job in {0..15}; do
		background "job$job" as_user "${users[job % 2]}" srun -w n1 "$P" \
			standin --wait-before start --wait-after end $((10000 + 50 * job)) 50
	done
	wait_at_gate start 16
	open_gate start
	wait_at_gate end 16
	small_has_free 12
	open_gate end
	for job in {0..15}; do
		await "job$job"
		assert_equal "$status" 0
		assert_counts compiled=50
		assert_said 'saved 50 kernels, 50 find records'
	done
}

@test "a job whose own cache takes half of local has all its kernels saved" {
	mount_small 100M
	# With no checkpoint, all of them have to pass through the node at the end.
	step -w n1 "$P,checkpoint=0" sh -c 'for first in $(seq 0 253 5059); do echo "$first 253"; done | standin --bulk -'
	assert_equal "$(total compiled) $(total failed)" '5060 0'
	assert_said 'saved 5060 kernels, 5060 find records|saving goes on after the step'
	wait_until not pids_of miopen-agent
	assert_equal "$(stored ukdb) $(stored ufdb.txt)" '5060 5060'
}

@test "the node's kernels are given back when somebody fills the disk, also from a program that holds them open" {
	fill_store 2
	mount_small 100M
	background step as_user alice srun -w n1 "$P" sh -c "$TWO_PARTS" 0 5 5 300 --keep-open
	wait_until has_reports step 1
	fill_small 0
	wait_until small_has_free 14
	open_gate more
	await step
	assert_counts
	assert_equal "$(total cached) $(total compiled)" '5 300'
	assert_said "gave up the node's copy of the kernels, as $SHARED/small ran low" 'saved 300 kernels'
}

@test "the real MIOpen goes on when the kernels are given back, whether they were shared or its own copies" {
	step "$P" convs 0 2
	mount_small 100M
	make_system_kernels
	local system shape=2
	for system in none system; do
		rm -f more more.waiting
		background step as_user alice "MIOPEN_SYSTEM_DB_PATH=$WORK/$system" srun -w n1 "$P" sh -c \
			'{ echo 0 1; gate more; echo 1 1; echo "$0" 1; } | convs -' $((shape++))
		wait_until has_reports step 1
		fill_small 8192
		wait_until on_node n1 sh -c 'test ! -e "$0"/miopen-cache.*/work/spare' "$SHARED/small"
		wait_until agent_is_asleep
		open_gate more
		await step
		assert_counts
		assert_equal "$(total cached) $(total compiled)" '1 2'
		assert_said 'gave up' 'saved 2 kernels'
		on_node n1 rm "$SHARED/small/ballast"
	done
}

@test "each process's own copies are given back, and what it has compiled is still saved" {
	learn 0 500
	mount_small 100M
	make_system_kernels
	background step as_user alice "MIOPEN_SYSTEM_DB_PATH=$WORK/system" \
		srun -w n1 -n2 "$P,share=none" sh -c "$TWO_PARTS" 495 10 1000 10 --keep-open
	wait_until has_reports step 2
	fill_small 1024
	# The stock has 4 MB, and each process 8.
	wait_until small_has_free 18
	open_gate more
	await step
	assert_counts
	assert_equal "$(total cached) $(total compiled)" '10 30'
	assert_said 'gave up' 'saved 15 kernels, 15 find records'
}

@test "a strict program keeps its kernels on a disk that runs low" {
	learn 0 500
	mount_small 100M
	background step as_user alice srun -w n1 "$S" sh -c "standin 0 1; gate full; standin 1 499"
	wait_at_gate full
	fill_small 4096
	open_gate full
	await step
	assert_warm 2
}
