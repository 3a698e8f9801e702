#!/usr/bin/env bats
# What a step takes of a node's disk: max_stage, and a `local` that runs short.
# shellcheck disable=SC2016

load common
load scale

teardown() {
	[[ ! -d $SHARED/small ]] || on_node login umount --lazy "$SHARED/small"
	end_test
}

# mount_small SIZE: $SHARED/small is a node-local directory of that size.
mount_small() {
	need_root
	mkdir "$SHARED/small"
	on_node login mount -t tmpfs -o "size=$1,mode=1777" tmpfs "$SHARED/small"
}

@test "node-local space is full, or all but full: MIOpen is not sent there" {
	mount_small 8M
	site_config "local=$SHARED/small"
	for free in 16 0; do
		on_node n1 fallocate -l $((8192 - free))K "$SHARED/small/ballast"
		run -0 as_user alice srun -w n1 "$P" standin 0 5
		assert_counts
		assert_said "$SHARED/small.*runs without the cache"
	done
}

@test "node-local space is short: the copies take at most half of it" {
	learn 0 2000
	mount_small 24M
	site_config "local=$SHARED/small"
	run -0 as_user alice srun -w n1 -n2 "$P" standin --bulk 1990 20
	assert_lines 2 'shapes=20 failed=0'
	assert_said 'only the newest [0-9]+ of 2000 kernels.*half of the free space'
	site_config
	assert_stored 0 2010
}

@test "max_stage holds when eight copies do not fit, and the job runs" {
	step "$P" standin --bulk 0 400
	site_config max_stage=4M
	background job as_user alice srun -w n1 -n8 "$P" standin --wait-after end 399 1
	wait_at_gate end 8
	used=$(du -sk "$(node_tmp n1)"/miopen-cache.* | cut -f1)
	open_gate end
	await job
	assert_equal "$status" 0
	assert_lines 8 'shapes=1 failed=0'
	assert_said 'ran partly cold' max_stage
	assert test "$used" -gt 1024 -a "$used" -le 4096
}

@test "max_stage caps all copies on a node, and the tasks get what fits" {
	learn 0 400
	site_config max_stage=4M
	background step as_user alice srun -w n1 -n3 "$R" standin --wait-after later 0 1
	wait_at_gate later 3
	used=$(du -sb --exclude='*-shm' "$(run_dir)" | cut -f 1)
	open_gate later
	await step
	assert_lines 3 'shapes=1 failed=0'
	assert_said 'warmed [1-9][0-9]* kernels.*only the newest [0-9]+ of 400 kernels fit .*max_stage'
	assert test "$used" -le $((4 << 20))
}

@test "8 tasks stay within max_stage, get the newest entries that fit, and the report says so" {
	learn "$STORE" 0 1500
	# An entry's age is kept in seconds.
	wait_until sh -c 'test "$(date +%s)" -gt "$0"' "$(date +%s)"
	learn "$STORE" 1500 50
	site_config max_stage=48M

	background step as_user alice srun -w n1 -n 8 "$R" standin --bulk --wait-after end 1500 50
	wait_at_gate end 8
	assert_at_most "$(staged_bytes n1)" $((48 << 20))
	assert test "$(staged_bytes n1)" -gt $((24 << 20))
	open_gate end
	await step
	assert_warm 8
	assert_lines 1 'only the newest [0-9]+ of 1550 kernels fit on the node .*max_stage \(48M\)'
}

@test "two steps of a job share one max_stage" {
	learn "$STORE" 0 1000
	site_config max_stage=40M
	submit alice -w n1 -n 4 "$R" --wrap '
		srun -n 2 --overlap standin --wait-after end 0 1 &
		gate second
		srun -n 2 --overlap standin --wait-after end 0 1
		wait'
	wait_at_gate end 2
	open_gate second
	wait_at_gate end 4
	assert_at_most "$(staged_bytes n1)" $((40 << 20))
	open_gate end
	await_job
	assert_lines 1 'warmed 1000 kernels'
	assert_lines 1 'only the newest [0-9]+ of 1000 kernels'
}
