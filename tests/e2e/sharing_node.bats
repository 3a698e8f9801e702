#!/usr/bin/env bats
# What one process learns reaches the node's others while they run.
# shellcheck disable=SC2016,SC2153

load common
load ranks
load verified_store

@test "kernels, find records and perf records reach a running process, on either target" {
	start_pair "$P" 'standin --show' 'standin --tune Solver:fast'
	ask 2 1 3 compiled=3
	for rank in 0 1; do
		wait_until has_records "$rank" 4
		wait_until has_records "$rank" 3 udb.txt
		ask "$rank" 1 3 compiled=0 searched=0 tuned=3 foreign=0
		assert_lines 3 '^perf .*=Solver:fast$'
	done
	# Its own database holds only what it compiled.
	assert_equal "$(kernels_in "$(home_of 1)/cache/$(kernel_file)")" 0
	end_ranks
	assert_said "$(loaded 7 4)" "saved $(shapes 4), 3 perf records"
}

@test "they reach no process of another build, GPU or context" {
	start_ranks "$P" 'env MIOPEN_DEBUG_CONV_DIRECT=0 standin --tune Solver:fast' 'env MIOPEN_DEBUG_CONV_DIRECT=0 standin' \
		standin-twin 'env NOGPU_CUS=104 standin' 'env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin' standin
	for rank in 1 2 3 4 5; do
		ask "$rank" $((10 + rank)) 1
	done
	# Once the second has come, the round that brought the first is over.
	for shape in 0 1; do
		ask 0 "$shape" 1 compiled=1
		wait_until grep -q "^$((shape + 1))-16-" "$(home_of 1)/cache/$(find_file_of standin)"
	done
	ask 1 0 1 cached=1 found=1 tuned=1
	ask 2 0 1 cached=0 found=0 tuned=0
	ask 3 0 1 cached=0 found=0 tuned=0
	ask 4 0 1 cached=0 found=0 tuned=1
	ask 5 0 1 cached=1 found=0 tuned=1
	end_ranks
}

@test "a process that changes its context gets no more find records of the old one" {
	start_pair "$P" standin standin
	ask 2 0 1
	tell 1 MIOPEN_DEBUG_CONV_DIRECT=0
	ask 1 9 1
	for shape in 1 2; do
		ask 0 "$shape" 1
		wait_until has_records 2 $((1 + shape))
	done
	ask 1 1 1 cached=1 found=0
	end_ranks
}

# real_pair COMPILED NAME=VALUE...: each further shape costs its first rank so many compiles.
real_pair() {
	start_pair "$P" "env ${*:2} convs"
	assert_counts searched=0
	for sender in 0 1; do
		ask "$sender" $((1 + sender)) 1 searched=1 compiled="$1"
		wait_until has_records $((1 - sender)) $((2 + sender))
		ask $((1 - sender)) $((1 + sender)) 1 compiled=0 searched=0
	done
	end_ranks
	refute_output MIOpen\(HIP
	step -w n2 "$P" env "${@:2}" convs 0 3
	assert_counts compiled=0 searched=0
	assert_said 'nothing new to save'
}

@test "in MIOpen 6's default find mode the receiver neither compiles nor searches, nor does the next job" {
	real_pair 0 MIOPEN_FIND_MODE=default
}

@test "nor in MIOpen 7's" {
	real_pair 0 MIOPEN_FIND_MODE=default MIOPEN_TEST_ROOT="$NEW"
}

# Without a GPU, the default mode has only kernels that all shapes share.
@test "nor in MIOpen 6's HYBRID mode, where a record's reader asks for its kernel under a second key" {
	real_pair 1 MIOPEN_FIND_MODE=HYBRID NOGPU_SOLVERS=one
}

@test "nor in MIOpen 7's HYBRID mode" {
	real_pair 1 MIOPEN_FIND_MODE=HYBRID NOGPU_SOLVERS=one MIOPEN_TEST_ROOT="$NEW"
}

@test "a later program gets all that an ended one made, also in readonly, which publishes nothing" {
	step -w n1 -n2 "$R" sh -ec 'if [ $SLURM_PROCID = 0 ]; then standin --tune A:1 0 3 >/dev/null; touch first
		else gate first; standin 0 3; fi'
	assert_counts compiled=0 found=3 tuned=3
	refute test -e "$STORE"
}

@test "readonly shares with running processes" {
	start_pair "$R" standin
	ask 0 1 2
	wait_until has_records 1 3
	ask 1 1 2 compiled=0 searched=0
	end_ranks
	assert_said 'readonly mode saves nothing'
	refute test -e "$STORE"
}

# The second program of each task finds the first one's shape, and lacks the other task's.
assert_tasks_stay_apart() {
	step -w n1 -n2 "$1" sh -ec 'standin $SLURM_PROCID 1 >/dev/null; touch "done$SLURM_PROCID"
		gate done$((1 - SLURM_PROCID)); standin 0 2'
	assert_lines 2 'shapes=2 failed=0 compiled=1 cached=1 found=1'
}

@test "share=none hands nothing to other tasks, and still saves" {
	assert_tasks_stay_apart "$P,share=none"
	assert_stored 0 2
}

@test "isolate neither shares, reads nor saves" {
	learn 0 2
	before=$(fingerprint "$STORE")
	assert_tasks_stay_apart --miopen-cache=isolate
	assert_equal "$(fingerprint "$STORE")" "$before"
}

@test "nothing that was handed over comes back as news, even if it is timed again" {
	jitter='env NOGPU_JITTER=20 MIOPEN_FIND_MODE=NORMAL standin'
	start_pair "$P" "$jitter" "$jitter --tune A:1"
	ask 2 1 5 compiled=5
	for rank in 0 1; do
		wait_until has_records "$rank" 6
		ask "$rank" 1 5 compiled=0 searched=5
	done
	end_ranks
	assert_said "$(loaded 11 6)" "saved $(shapes 6), 5 perf records"
	capture -0 "$REPO/tests/tools/read-store" "$STORE"
	assert_lines 17 '^ '
	assert_lines 17 '^ .* generation=1 '
}

@test "a record never arrives before its kernel" {
	start_pair "$P" standin
	for rank in 0 1; do
		signal_rounds_at KILL kernels "$rank"
		ask $((1 - rank)) $((1 + rank)) 1 compiled=1
		wait_until trace_shows $(($(grep -c 'killed by SIGKILL' trace) + 3)) 'killed by SIGKILL'
		has_records "$rank" $((1 + rank))
		end_trace
		wait_until has_records "$rank" $((2 + rank))
		ask "$rank" $((1 + rank)) 1 compiled=0 found=1
	done
	end_ranks
}

@test "nor before the last of more kernels than one round takes" {
	start_pair "$R" standin 'standin --bulk'
	ask 2 1 1500 compiled=1500
	for rank in 1 0; do
		wait_until has_records "$rank" 1501
		ask "$rank" 1500 1 compiled=0 found=1
	done
	end_ranks
}

@test "a damaged kernel or line of one rank reaches no other" {
	start_pair "$P" standin 'standin --damage hash' 'standin --damage torn'
	ask 2 0 1
	ask 3 0 1
	stop_agent
	ask 2 1 2
	ask 3 3 1
	end_rank 2
	end_rank 3
	signal CONT "$AGENT"
	wait_until has_records 0 4
	wait_until has_records 1 4
	stop_agent
	for rank in 0 1; do
		ask "$rank" 1 4 cached=2 compiled=2 found=3
	done
	signal CONT "$AGENT"
	end_ranks
	assert_said 'dropped the kernel'
}

# survives_delivery records|kernels RANK: the real MIOpen goes on while the agent and its round are stopped at that
# moment, gets the entries once they run again, and goes on after both have been killed there.
survives_delivery() {
	local sender=$((1 - $2)) agent
	start_pair "$P" convs
	agent=$(agent_pid n1)

	signal_rounds_at STOP "$1" "$2"
	ask "$sender" 1 1
	wait_until trace_shows 1 'stopped by SIGSTOP'
	signal STOP "$agent"
	ask "$2" 2 1 compiled=1
	end_trace
	signal CONT "$agent"
	wait_until has_records "$2" 3
	ask "$2" 1 1 compiled=0

	signal_rounds_at KILL "$1" "$2"
	ask "$sender" 3 1
	wait_until trace_shows 1 'killed by SIGKILL'
	signal KILL "$agent"
	ask "$2" 3 2
	end_trace
	end_ranks
	refute_output MIOpen\(HIP
	step -w n2 "$R" convs 0 5
	assert_warm
}

@test "a delivery that is stopped or killed under MIOpen's lock fails and holds up no program" {
	survives_delivery records 1
}

@test "nor does one inside a transaction on the shared kernels" {
	survives_delivery kernels 1
}

@test "nor one inside a transaction on a process's own kernels" {
	survives_delivery kernels 0
}

# sees_system TREE: makes a system directory of shape 1, whose databases MIOpen must read on both targets, beside the
# store's shape 3. Sets $SEARCHED to the searches that shape 1 took on each.
sees_system() {
	local env=(MIOPEN_TEST_ROOT="$1" MIOPEN_FIND_MODE=HYBRID NOGPU_SOLVERS=one CONVS_FILTER=1) target rank=0
	local made=(MIOPEN_USER_DB_PATH="$WORK/made" MIOPEN_CUSTOM_CACHE_DIR="$WORK/made" TMPDIR="$WORK")
	# The second run adds the kernel's second key.
	as_user alice "${env[@]}" "${made[@]}" sh -ec 'MIOPEN_FIND_ENFORCE=SEARCH convs 1 1 2>/dev/null; convs 1 1'
	for target in shared private; do
		install -D -m 644 made/*.ufdb.txt "$target/gfx90a6e.HIP.fdb.txt"
		install -m 644 made/*.udb.txt "$target/gfx90a6e.db.txt"
	done
	sqlite3 made/*.ukdb 'PRAGMA journal_mode=DELETE'
	install -m 644 made/*.ukdb shared/gfx942.kdb
	install -m 644 made/*.ukdb private/gfx90a.kdb
	step "$P" env "${env[@]}" MIOPEN_SYSTEM_DB_PATH="$WORK/shared" convs 3 1

	env+=(MIOPEN_LOG_LEVEL=6)
	start_ranks "$R" "env ${env[*]} MIOPEN_SYSTEM_DB_PATH=$WORK/"{shared,private}' convs 2>rank$SLURM_PROCID.log'
	SEARCHED=
	for target in shared private; do
		ask "$rank" 3 1 compiled=0 searched=0
		assert_equal "$(target_of "$rank")" "$target"
		refute grep -q 'Perf Db: record loaded' "rank$rank.log"
		# Only the second system has kernels for this GPU.
		ask "$rank" 1 1 compiled=$((1 - rank))
		assert grep -q 'Perf Db: record loaded' "rank$rank.log"
		SEARCHED+=$(total searched)
		rank=$((rank + 1))
	done
	assert test -L "$(home_of 0)/system/gfx942.kdb"
	end_ranks
}

# Debian's build of it reads no system find database, with or without us.
@test "MIOpen 6 sees the system's perf and kernel databases on either target" {
	sees_system "$OLD"
}

@test "MIOpen 7 sees those and its find database" {
	sees_system "$NEW"
	assert_equal "$SEARCHED" 00
}

@test "strict fails a compile on either target" {
	step "$P" convs 0 1
	start_ranks "$S" convs "env $(system_with_kernels) convs"
	for rank in 0 1; do
		ask "$rank" 0 1 compiled=0
		ask "$rank" 1 1 failed=1
	done
	assert_equal "$(target_of 0) $(target_of 1)" 'shared private'
	refute end_ranks
	assert_lines 2 'strict mode: this kernel is not in the store'
}

@test "AMD_COMGR_CACHE_DIR points to the node unless the user has set it" {
	script_step "$R,report=quiet" 'echo "${AMD_COMGR_CACHE_DIR#"$MIOPEN_CACHE_RUN"}"'
	assert_equal "$output" /comgr
	capture -0 as_user alice AMD_COMGR_CACHE_DIR=/mine srun "$R,report=quiet" printenv AMD_COMGR_CACHE_DIR
	assert_equal "$output" /mine
}

# assert_compiler_caches_in DIR SRUN-ARGUMENT...: DIR is for the task's shell.
assert_compiler_caches_in() {
	capture -0 as_user alice MIOPEN_TEST_ROOT="$NEW" AMD_COMGR_CACHE=1 srun -w n1 "${@:2}" sh -ec "convs 0 1; ls $1"
	assert_cold
	assert_output llvmcache-
}

@test "MIOpen 7's compiler leaves nothing in the home, also under the site's default" {
	before=$(fingerprint "$SHARED/home/alice")
	assert_compiler_caches_in '$MIOPEN_CACHE_RUN/comgr' "$R"
	site_config default=readonly
	assert_compiler_caches_in '$MIOPEN_CACHE_RUN/comgr'
	assert_compiler_caches_in mine --export=ALL,AMD_COMGR_CACHE_DIR="$WORK/mine"
	assert_equal "$(fingerprint "$SHARED/home/alice")" "$before"
}
