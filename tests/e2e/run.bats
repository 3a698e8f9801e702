#!/usr/bin/env bats
# miopen-cache run, without Slurm or root: it should be as invisible as env or time.
# shellcheck disable=SC2016

load common

setup_file() {
	start_machine
}

quietly() {
	as_user alice miopen-cache run --report quiet "$@"
}

@test "standard input, output and arguments pass through untouched" {
	capture -0 quietly -- sh -c 'cat; printf "[%s]" "$@"' sh --help 'a b' '' <<<'typed'
	assert_equal "$output" $'typed\n[--help][a b][]'
}

@test "the exit status passes through, and a missing program gives env's" {
	capture -3 quietly sh -c 'exit 3'
	capture -127 quietly -- absent-program
	assert_equal "$output" 'miopen-cache: cannot run absent-program: No such file or directory'
	capture -126 quietly -- /etc/passwd
}

@test "a program that dies of a signal makes run die of it too, after saving" {
	capture -0 as_user alice python3 -c 'import subprocess, sys
print("status", subprocess.call(sys.argv[1:]))' miopen-cache run -- sh -c 'standin 0 2; kill -TERM $$'
	assert_output 'saved 2 kernels'
	assert_output 'status -15'
}

@test "signals reach the program, which may handle them" {
	background job as_user alice miopen-cache run -- sh -c \
		'trap "echo got USR1 >>log" USR1; trap "echo got TERM >>log; exit 9" TERM
		standin 0 2; echo $PPID >run.pid; while :; do sleep 0.05; done'
	wait_until test -s run.pid
	signal USR1 "$(<run.pid)"
	wait_until grep -q USR1 log
	signal TERM "$(<run.pid)"
	await job
	assert_equal "$status $(<log)" $'9 got USR1\ngot TERM'
	assert_output 'saved 2 kernels'
}

@test "the program inherits its caller's umask, ignored signals and descriptors, and none of ours" {
	local show='umask; grep -E "^Sig(Ign|Blk)" /proc/self/status; ls /proc/$$/fd; ulimit -n'
	local launch="umask 027; trap '' HUP; exec 7</dev/null <&-; exec \"\$@\" sh -c '$show'"
	assert_equal "$(as_user alice sh -c "$launch" sh miopen-cache run --report quiet --)" \
		"$(as_user alice sh -c "$launch" sh env)"
}

@test "when run itself is killed, what was compiled is saved, and the next run cleans up" {
	background job as_user alice miopen-cache run -- sh -c 'echo $PPID >run.pid; standin --wait-after end 0 2'
	wait_at_gate end
	signal KILL "$(<run.pid)"
	wait_until not agent_pids
	open_gate end
	wait_until not on_node login pgrep -x standin
	capture -0 as_user alice miopen-cache run -- standin 0 2
	assert_warm
	wait_until is_clean
}

@test "a run inside a run has a cache of its own, and off withdraws the outer one" {
	capture -0 as_user alice MIOPEN_USER_DB_PATH=/mine miopen-cache run --report quiet -- sh -c '
		echo "$MIOPEN_USER_DB_PATH"
		miopen-cache run --report quiet -- printenv MIOPEN_USER_DB_PATH
		miopen-cache run --mode off -- env | grep -E "MIOPEN|MOUNT"'
	assert_equal "${#lines[@]} ${lines[2]}" '3 MIOPEN_USER_DB_PATH=/mine'
	refute test "${lines[0]}" = "${lines[1]}"
}

@test "flags beat MIOPEN_CACHE_OPTIONS, which beats the site's file" {
	site_config name=file
	as_user alice miopen-cache run -- standin 0 1
	as_user alice MIOPEN_CACHE_OPTIONS=name=variable miopen-cache run -- standin 0 1
	as_user alice MIOPEN_CACHE_OPTIONS=readonly,name=variable miopen-cache run --mode=Persist --name flag standin 0 1
	assert_equal "$(cd "$STORE/v1" && echo *)" 'file flag variable'
}

@test "wrong usage exits with 2 and runs nothing, but a wrong site file only turns the cache off" {
	capture -2 as_user alice miopen-cache run --mode presist -- touch ran
	assert_output 'use off, isolate, readonly, strict or persist'
	capture -2 as_user alice miopen-cache run --stor x -- touch ran
	assert_output 'did you mean --store?'
	capture -2 as_user alice miopen-cache run
	refute test -e ran

	site_config 'deadline = soon'
	capture -0 as_user alice miopen-cache run -- touch ran
	assert_output 'line 2: deadline cannot be "soon"'
	assert test -e ran
}

@test "a program's own failure comes through untouched, and its kernels go under the wheel's build" {
	capture -3 --separate-stderr as_user alice MIOPEN_TEST_ROOT="$WHEEL" miopen-cache run -- \
		sh -c 'convs 0 1; echo "system=${MIOPEN_SYSTEM_DB_PATH-unset}"; echo broken >&2; exit 3'
	assert_lines 1 '^system=unset$'
	assert_silent
	# shellcheck disable=SC2154
	output=$stderr
	assert_lines 1 '^broken$'
	assert_said "saved $(shapes 1)"
	assert_equal "$(stored ukdb "$WHEEL")" "$(kernels_for 1)"
	assert_equal "$(stored '' "$OLD")" 0
}

@test "a perf database that was only opened, as by ROCm 6.1, is no tuning and adds nothing to the user's directory" {
	cat >schema <<-END
		CREATE TABLE config (id INTEGER PRIMARY KEY, layout, direction, data_type, mode, spatial_dim, batchsize,
			in_channels, in_h, in_w, in_d, resultsave, resultrunning, useSaved);
		CREATE TABLE perf_db (id INTEGER PRIMARY KEY, solver, config, params);
	END
	capture -0 as_user alice MIOPEN_USER_DB_PATH="$WORK/own" miopen-cache run -- sh -ec '
		standin --wait-after end 0 1 & gate end.waiting
		sqlite3 "$(echo "$MIOPEN_CACHE_RUN"/processes/*/cache)/batchnorm_gfx90a6e_1.0.0.udb" <schema
		touch end; wait'
	assert_output 'saved 1 kernel, 1 find record'
	assert_equal "$(ls own)" ''
}

@test "where nothing is shared, a later program gets a tuning, but no find record of other switches" {
	for key in --mode=isolate --share=none; do
		capture -0 quietly "$key" -- sh -ec 'MIOPEN_DEBUG_CONV_DIRECT=0 standin --tune A:1 0 1 >/dev/null; standin 0 1'
		assert_counts tuned=1 found=0 compiled=0
	done
}
