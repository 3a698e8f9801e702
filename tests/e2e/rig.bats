#!/usr/bin/env bats
# The rig's own tools. The other tests mean nothing unless these do what they claim.
# shellcheck disable=SC2016

load common

@test "each shape of convs compiles its own kernel, in both builds" {
	for tree in "$OLD" "$NEW"; do
		rm -rf db/* cache/*
		capture -0 on_own_cache MIOPEN_TEST_ROOT="$tree" convs 15 2
		assert_counts compiled="$(kernels_for 2)"
		assert_equal "$(kernels_in "cache/$(kernel_file)")" "$(kernels_for 2)"
		assert_equal "$(wc -l <"db/$(find_file_of "$tree")")" "$(find_records_for 2)"
		capture -0 on_own_cache MIOPEN_TEST_ROOT="$tree" convs --fork 15 2
		assert_warm
	done
}

@test "convs-late maps a wheel's library only when it needs it" {
	background late on_own_cache MIOPEN_TEST_ROOT="$WHEEL" convs-late --wait-before start --wait-after end 0 1
	wait_at_gate start
	capture -0 on_node login cat "/proc/$(gate_pids start)/maps"
	refute_output libMIOpen
	open_gate start
	wait_at_gate end
	capture -0 on_node login cat "/proc/$(gate_pids end)/maps"
	assert_output /torch/lib/libMIOpen.so
	open_gate end
	await late
	assert_counts compiled="$(kernels_for 1)"
}

@test "every build has an id of its own, but for the one that has none" {
	for build in "$OLD" "$NEW" "$WHEEL" "$THIRD" standin standin-twin standin-new; do
		build_id_of "$build"
	done >ids
	assert_equal "$(sort -u ids | wc -l)" 7
	refute build_id_of standin-noid
	assert_equal "$(version_of standin-twin)" "$(version_of standin)"
}

@test "the programs are found on the nodes, also under --export=NONE" {
	need_root # Slurm gives such a job its PATH through su
	batch alice -N2 --export=NONE --wrap 'srun sh -c "command -v convs miopen-cache && standin 0 1"'
	assert_lines 2 '^/usr/local/bin/convs$'
	assert_lines 2 'shapes=1 failed=0'
}

# free_when_awaited: opens the gate `end` once a job is pending.
free_when_awaited() {
	wait_until as_user root sh -c 'squeue -h -t pending | grep .' && open_gate end
}

# occupy_n1: the next job on n1 has to wait.
occupy_n1() {
	rm -f end end.waiting
	background first as_user alice srun -w n1 --exclusive gate end
	wait_at_gate end
	background opener free_when_awaited
}

@test "a job that had to wait has the same output as one that started at once" {
	occupy_n1
	run -0 as_user alice srun -w n1 echo 'srun: job 1 said this'
	assert_output 'queued and waiting'
	wait_for_jobs

	occupy_n1
	capture -0 as_user alice srun -w n1 echo 'srun: job 1 said this'
	assert_equal "$output" 'srun: job 1 said this'
	assert_equal "${lines[*]}" "$output"
}

@test "standin is warm from its own cache, and notices another build's kernels" {
	capture -0 on_own_cache standin --tune A:1 0 3
	assert_counts compiled=3 found=0
	capture -0 on_own_cache standin --bulk 0 300
	assert_counts compiled=297 cached=3 found=3 tuned=3
	capture -0 on_own_cache MIOPEN_FIND_MODE=NORMAL standin --tune B:2 1 2
	assert_warm
	capture -0 on_own_cache standin-twin --show 2 2
	assert_counts foreign=2 found=2
	assert_lines 1 '^perf .*=B:2;A:1$'
	refute assert_warm
	capture -0 on_own_cache MIOPEN_FIND_MODE=NORMAL standin-new 0 1
	assert_counts foreign=1 found=0
}

@test "convs and standin serve line after line, and say what they searched" {
	capture -0 on_own_cache sh -c 'printf "0 1\n0 2\n" | standin -'
	assert_lines 1 '^shapes=1 .* compiled=1 cached=0 found=0 .* searched=1$'
	assert_lines 1 '^shapes=2 .* compiled=1 cached=0 found=1 .* searched=1$'
	rm -rf db/* cache/*
	capture -0 on_own_cache CONVS_TITLE=1 sh -c 'printf "0 1\n0 2\n" | convs -'
	assert_lines 2 ' compiled=1 cached=0 searched=[12] best=0\.[0-9]+ '
}

@test "standin reads the system's databases beneath the user's" {
	capture -0 on_own_cache standin --tune A:1 0 2
	mkdir -m 755 system
	mv "cache/$(kernel_file)" system/gfx90a.kdb
	chmod 777 system
	mv "db/$(find_file_of standin)" system/gfx90a6e.HIP.fdb.txt
	mv "db/$(perf_file_of standin)" system/gfx90a6e.db.txt
	capture -0 on_own_cache MIOPEN_SYSTEM_DB_PATH="$WORK/system" standin --tune B:2 0 3
	assert_counts compiled=1 cached=2 found=2 tuned=2 searched=1
	capture -0 on_own_cache MIOPEN_SYSTEM_DB_PATH="$WORK/system" standin --show 0 1
	assert_lines 1 '^perf .*=B:2;A:1$'
	capture -1 on_own_cache MIOPEN_DEBUG_DISABLE_SQL_WAL=perhaps standin 0 1
	assert_output "Invalid value for env variable (value='perhaps')"
}

@test "standin draws the same shapes from the same seed" {
	capture -0 on_own_cache standin --random 1:5 10 50
	assert_counts compiled=5 cached=0 found=45
	capture -0 on_own_cache standin 10 5
	assert_warm
	capture -0 on_own_cache standin --random 2:1000 100 5
	capture -0 on_own_cache standin --random 2:1000 100 5
	assert_warm
	capture -0 on_own_cache standin --random 3:1000 100 5
	assert_cold
}

@test "what standin damages fails the next run" {
	for kind in hash length blob truncate garbage; do
		rm -rf db/* cache/*
		capture -0 on_own_cache standin --damage "$kind" 0 4
		capture -1 on_own_cache standin 0 4
	done
	rm -rf db/* cache/*
	capture -0 on_own_cache standin --damage torn 0 1
	capture -1 on_own_cache standin 1 1
	assert_output 'Bad algorithm'
	capture -0 on_own_cache standin --damage view 0 1
	assert_equal "$(sqlite3 "cache/$(kernel_file)" 'SELECT max(id) FROM (SELECT id FROM kern_db LIMIT 999)')" 999
}

@test "a killed standin leaves a -wal or a hot journal, from which the next one recovers" {
	capture -137 on_own_cache standin --keep-open --kill 0 3
	assert test -s "cache/$(kernel_file)-wal"
	capture -137 on_own_cache standin --damage journal 0 3
	assert_warm
	assert test -s "cache/$(kernel_file)-journal"
	capture -0 on_own_cache standin 0 3
	assert_warm
}

@test "faultfs is on every node, keeps owners, and fails as told" {
	mount_faulty
	on_node_as n1 bob sh -c "echo one >$FAULTY/file"
	capture -0 on_node_as n2 alice stat -c %U:%G "$FAULTY/file"
	assert_output bob:projA
	capture -1 as_user carol cat "$FAULTY/file"

	for fault in 'readonly:Read-only' 'full:No space' 'quota:quota' 'eio:Input/output' 'nolinks:not permitted'; do
		faults "${fault%:*}"
		capture -1 as_user bob ln "$FAULTY/file" "$FAULTY/link"
		assert_output "${fault#*:}"
	done
	as_user bob flock "$FAULTY/file" true
	faults nolocks
	capture ! as_user bob flock "$FAULTY/file" true
	assert_output 'No locks'

	faults stalelists
	capture -0 as_user bob sh -c "cd $FAULTY; echo *; : >new; echo *"
	assert_lines 2 '^file$'
	wait_until as_user bob sh -c "ls $FAULTY | grep new"
}

@test "faultfs hangs until it is told otherwise, or its time is up" {
	FAULTY_LIFETIME=4 mount_faulty
	faults hang
	background first as_user alice ls "$FAULTY"
	wait_until test -s "$MC_DIR/faults/log"
	refute test -e first.status
	faults none
	await first
	assert_equal "$status" 0

	faults hang
	capture -2 as_user alice ls "$FAULTY/"
}

@test "a store that cannot be read does not pass for an empty one" {
	assert_nothing_stored
	learn 0 1
	refute assert_nothing_stored
	truncate -s 10 "$(segments "$(kernel_file)")" "$(segments "$(find_file_of standin)")"
	refute assert_nothing_stored
}

@test "the check after each test sees files, lock files and processes" {
	on_node_as n2 alice MIOPEN_USER_DB_PATH=/tmp/own standin 0 1
	is_clean
	mv "$(node_tmp n2)"/{own,miopen-cache.1}
	as_user alice cp /bin/sh miopen-agent
	background agent on_node_as n2 alice ./miopen-agent /usr/local/bin/gate end
	wait_at_gate end
	assert_equal "$(agent_pid n2)" "$(gate_pids end)"
	refute agent_pids n1

	capture -1 is_clean
	assert_output /miopen-cache.1
	assert_output "_$(find_file_of standin).lock"
	assert_output miopen-agent
	mv "$(node_tmp n2)"/{miopen-cache.1,own}
}
