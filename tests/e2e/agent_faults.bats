#!/usr/bin/env bats
# The death of our own processes and of slurmstepd, and nodes that lack what we need.
# shellcheck disable=SC2016,SC2153

load common
load ranks

have_ended() {
	! on_node login ps -o stat= -p "$*" | grep -v ^Z
}

# stepd_of PID: the slurmstepd of that task.
stepd_of() {
	on_node login ps -o ppid= -p "$1" | tr -d ' '
}

@test "the agent is killed before MIOpen starts: the real MIOpen runs cold, and its work is saved" {
	step "$P" convs 0 1
	background step as_user alice srun -w n1 "$P" convs-late --wait-before start 0 2
	wait_at_gate start
	signal KILL "$(agent_pid n1)"
	open_gate start
	await step
	assert_equal "$status" 0
	assert_cold
	assert_said 'agent ended early'
	step "$R" convs 0 2
	assert_warm
}

has_said_hello() {
	compgen -G "$(run_dir)/processes/*/hello"
}

@test "the agent is killed while MIOpen waits for it" {
	learn 0 2
	start_ranks "$R" standin
	stop_agent
	tell 0 '0 2'
	wait_until has_said_hello
	signal KILL "$AGENT"
	wait_until has_answered 0 1
	output=$(<rank0.out) assert_cold
	end_ranks
}

@test "the agent is killed after MIOpen's work: a fresh helper saves it" {
	background step as_user alice srun -w n1 "$P" standin --wait-after end 0 3
	wait_at_gate end
	signal KILL "$(agent_pid n1)"
	open_gate end
	await step
	assert_equal "$status" 0
	assert_said "saved $(shapes 3).*agent ended early"
	assert_stored 0 3
}

# own_tuning DIR SHAPE: alice has tuned that shape into a directory of hers.
own_tuning() {
	as_user alice MIOPEN_USER_DB_PATH="$1" MIOPEN_CUSTOM_CACHE_DIR="$WORK/kernels" TMPDIR="$WORK" \
		standin --tune Solver:mine "$2" 1
}

@test "a process that no agent answers gets the user's own records, and only what it adds is published" {
	learn 0 3
	own_tuning "$SHARED/home/alice/.config/miopen" 0
	own_tuning "$WORK/named" 1
	site_config deadline=1
	start_ranks "$P,name=other" "env MIOPEN_USER_DB_PATH=$WORK/named standin"
	stop_agent
	ask 0 0 3 compiled=3 found=2 tuned=2
	signal KILL "$AGENT"
	site_config
	end_ranks
	assert_said 'saved 3 kernels, 1 find record'
	step "$R,name=other" env HOME=/ standin 0 3
	assert_counts cached=3 found=1 tuned=0
}

@test "a tuning that no agent answers is saved, though its file also holds the user's own" {
	own_tuning "$SHARED/home/alice/.config/miopen" 0
	step "$P" sh -c 'rm "$MIOPEN_CACHE_RUN/socket"; standin --tune Solver:new 1 1'
	assert_said 'saved 1 kernel, 1 find record, 1 perf record'
	step "$R" env HOME=/ standin 0 2
	assert_counts found=1 tuned=1
}

@test "an agent that comes back saves what a process learned without it" {
	site_config deadline=2
	start_ranks "$P" standin standin
	stop_agent
	ask 0 0 2 compiled=2
	signal CONT "$AGENT"
	ask 1 2 1
	ask 0 3 1
	end_ranks
	wait_for_jobs
	site_config
	wait_until assert_stored 0 4
}

# Sends each bad request, and prints what came back before the connection closed.
BAD_REQUESTS='use Socket; my $run = $ENV{MIOPEN_CACHE_RUN};
	sub request { pack "LLa64", @_ }
	sub hello { mkdir "$run/processes/$_[0]$_" for "", "/cache"; open my $f, ">", "$run/processes/$_[0]/hello";
		print $f $_[1]; request 1, 0, $_[0] }
	open my $f, "<", (glob "$run/processes/*/hello")[0] or die; my $good = do { local $/; <$f> };
	sub spoilt { my $text = $good; substr $text, $_[0], length $_[1], $_[1]; $text }
	for ("", "x", "x" x 40000, request(9, 0, "a"), request(1, 0, "../work"), request(1, 0, "a" x 64), request(1, 0, ""),
		request(1, 7, "a"), request(1, 0, "absent"), request(2, 0, "absent"), request(3, 0, ".."),
		hello("short", "x"), hello("layout", spoilt(0, "xxxx")), hello("size", spoilt(16, pack "L", 9999)),
		hello("build", spoilt(24, "../x")), hello("unended", spoilt(24, "a" x 72))) {
		socket my $s, AF_UNIX, SOCK_SEQPACKET, 0; connect $s, pack_sockaddr_un "$run/socket" or die;
		send $s, $_, 0; print "answer=", sysread($s, my $answer, 99) + 0, "\n" }'

@test "a malformed request or hello gets no cache, and costs the others nothing" {
	start_pair "$P" standin standin
	capture -0 on_node_as n1 alice MIOPEN_CACHE_RUN="$(on_its_node "$(run_dir)")" perl -e "$BAD_REQUESTS"
	assert_lines 16 '^answer=0$'
	ask 0 1 1
	wait_until has_records 1 2
	ask 2 0 2 compiled=0 found=2
	end_ranks
	assert_said "saved $(shapes 2)"
	assert_stored 0 2
}

@test "a hello that is overwritten later costs that process's entries alone" {
	start_pair "$P" standin
	printf xxxx 1<>"$(home_of 0)/hello"
	ask 0 1 1
	ask 1 2 1
	end_ranks
	assert_said "saved $(shapes 2)" 'could not save: .*malformed'
	assert_stored 2 1
}

@test "the agent sleeps while a program holds its database open" {
	background step as_user alice srun -w n1 "$P,share=node" standin --keep-open --wait-after end 0 3
	wait_at_gate end
	assert test -s "$(run_dir)"/processes/*/cache/"$(kernel_file)-wal"
	wait_until agent_is_asleep
}

# stop_a_round: the next round of the pair stays stopped, at a moment when it holds no lock of MIOpen's.
stop_a_round() {
	trace "$(agent_pid n1)" -P "$(on_its_node "$(run_dir)")/work/exchange" -e trace=flock -e inject=flock:signal=STOP
	ask 0 "$1" 1
	wait_until trace_shows 1 'stopped by SIGSTOP'
	end_trace
}

@test "a round that stays stopped is replaced, and does not hold up the step's end" {
	site_config deadline=6
	start_pair "$P" standin
	stop_a_round 1
	wait_until has_records 1 2
	stop_a_round 2
	end_ranks
	assert_said "saved $(shapes 3) to [^;]*\$"
}

@test "an agent that cannot start a process leaves programs cold, and gives no build another's kernels" {
	learn 0 3
	start_ranks "$P" standin standin-twin
	ask 0 0 3 cached=3
	on_node_as login alice prlimit --pid "$(agent_pid n1)" --nproc=1:
	ask 1 0 3 compiled=3
	on_node_as login alice prlimit --pid "$(agent_pid n1)" --nproc=1000:
	end_ranks
	step "$R" standin-twin 0 3
	assert_counts cached=3 foreign=0
}

@test "a round that cannot write on the node loses nothing" {
	need_root
	start_ranks "$P" standin
	chmod 500 "$(run_dir)/outbox"
	trace "$(agent_pid n1)" -P "$(on_its_node "$(run_dir)")/outbox" -Z
	ask 0 0 3
	wait_until trace_shows 1 EACCES
	end_trace
	chmod 700 "$(run_dir)/outbox"
	end_ranks
	assert_said "saved $(shapes 3) to [^;]*\$"
}

@test "recovery leaves the directory of a step whose agent died before it knew of any task" {
	learn 0 1
	start_ranks "$P" standin
	signal KILL "$(agent_pid n1)"
	wait_until not agent_pids n1
	rm -f "$(run_dir)/work/tasks"
	step -w n1 "$P" true
	ask 0 1 1
	end_ranks
	assert_stored 0 2
}

@test "recovery leaves the directory of a step whose agent is dead and whose process ids it cannot see" {
	background job on_node_as n1 alice unshare -c -p -f --mount-proc miopen-cache run -- sh -ec 'gate go; standin 0 1'
	wait_at_gate go
	signal KILL "$(agent_pid n1)"
	wait_until not agent_pids n1
	capture -0 on_node_as n1 alice miopen-cache run -- true
	open_gate go
	await job
	assert_saved 1
}

@test "a program that outlives miopen-cache run keeps its directory, and is saved" {
	mkfifo -m 666 rank0.in
	capture -0 on_node_as n1 alice miopen-cache run -- sh -c '(sed -u /end/Q <>rank0.in | standin -) >rank0.out 2>&1 &
		echo 0 1 >rank0.in; until [ -s rank0.out ]; do sleep 0.05; done'
	assert_saved 1
	ask 0 1 2 compiled=2
	tell 0 end
	wait_until is_clean
	assert_stored 0 3
}

@test "the agent gets SIGTERM: it saves, and leaves the running task its directory" {
	background step as_user alice srun -w n1 "$P" sh -c 'standin --wait-after next 0 2; standin 2 2'
	wait_at_gate next
	signal TERM "$(agent_pid n1)"
	wait_until not agent_pids n1
	assert_stored 0 2
	open_gate next
	await step
	assert_equal "$status" 0
	assert_lines 2 'failed=0 compiled=2'
	assert_stored 0 4
}

@test "slurmstepd is killed: the agent saves, and the job's end cleans up" {
	submit alice -w n1 "$P" --wrap 'exec standin --wait-after end 0 3'
	wait_at_gate end
	signal KILL "$(stepd_of "$(gate_pids end)")"
	wait_until not agent_pids n1
	assert_stored 0 3
	signal KILL "$(gate_pids end)"
	as_user alice scancel "$JOB"
}

@test "slurmstepd and the agent are killed: a checkpoint has saved part, and the epilog saves the rest" {
	use_faulty_store
	submit alice -w n1 "$P,checkpoint=1" --wrap 'standin --wait-after next 0 2; exec standin --wait-after end 2 2'
	wait_at_gate next
	wait_until assert_stored 0 2
	faults readonly
	open_gate next
	wait_at_gate end
	wait_until sh -c '[ "$(ls "$1"/outbox | cut -d. -f1 | sort -u | wc -l)" = 2 ]' sh "$(run_dir)"
	agent=$(agent_pid n1)
	signal STOP "$agent"
	signal KILL "$agent" "$(stepd_of "$(gate_pids end)")" "$(gate_pids end)"
	wait_until not pids_of miopen-store
	faults none
	as_user alice scancel "$JOB"
	wait_for_jobs
	wait_until is_clean
	assert_stored 0 4
}

@test "slurmstepd and the agent are killed before any checkpoint: the next step on the node saves all" {
	submit alice -w n1 "$P,checkpoint=0" --wrap 'exec standin --keep-open --wait-after end 0 3'
	wait_at_gate end
	stop_agent
	dead=("$AGENT" "$(stepd_of "$(gate_pids end)")" "$(gate_pids end)")
	signal KILL "${dead[@]}"
	wait_until have_ended "${dead[@]}"
	capture -0 as_user alice srun -w n1 "$P" true
	assert_said 'recovered 3 kernels, 3 find records'
	assert_stored 0 3
	as_user alice scancel "$JOB"
}

@test "the helper is missing, crashes or never answers" {
	printf '#!/bin/sh\nkill -KILL $$\n' >"$SHARED/crashes"
	printf '#!/bin/sh\nexec cat <&3\n' >"$SHARED/silent"
	chmod 755 "$SHARED"/{crashes,silent}
	for case in 'missing:cannot find the helper' 'crashes:ended before it was ready' 'silent:did not get ready'; do
		plugin_args "helper=$SHARED/${case%:*}" deadline=1
		capture -0 as_user alice srun -w n1 -n2 "$P" standin 0 1
		assert_lines 2 'shapes=1 failed=0'
		assert_said "${case#*:}.*runs without the cache"
		wait_for_jobs
	done
	plugin_args "helper=$SHARED/missing"
	batch alice "$P" --wrap 'standin 0 1'
}

@test "node-local space is unwritable: the next directory is used, or none" {
	mkdir -m 555 "$SHARED/closed"
	site_config "local=$SHARED/closed"
	capture -0 as_user alice srun -n2 -w n1 "$P" standin 0 1
	assert_said "$SHARED/closed: Permission denied; this step runs without the cache"
	site_config "local=$SHARED/closed:/tmp"
	learn 0 2
}
