#!/usr/bin/env bats
# The nine invariants of docs/reliability.md. tests/mutants removes their guards, and finds these tests by name.
# shellcheck disable=SC2016,SC2153

load common
load ranks

setup_file() {
	start_cluster -c UnkillableStepTimeout=12
}

# The lines of the trace that are root's: of processes that, like their ancestors, have not yet given root up.
calls_of_root() {
	awk -v uid="$(as_user alice id -u)" '
		$0 ~ "set(res|re)?uid[(]" uid "(, " uid ")*[ )]" { dropped[$1] = 1 }
		/clone|fork/ && $(NF - 1) == "=" { parent[$NF] = $1; if (dropped[$1]) born_dropped[$NF] = 1 }
		!dropped[$1] { line[++count] = $0; pid[count] = $1 }
		END {
			for (i = 1; i <= count; i++) {
				for (p = pid[i]; p && !born_dropped[p]; p = parent[p]);
				if (!p) print line[i]
			}
		}' "$WORK/trace"
}

@test "invariant 1: root touches neither the run directory nor the store, in any phase" {
	learn 0 1
	trace "$(<"$MC_DIR/pid/slurmd-n1")" -s 200 -e trace=%file,%process,setuid,setreuid,setresuid
	# The second step's agent dies, so the helper that finishes a step runs too.
	capture -0 as_user alice salloc -w n1 "$P" sh -c 'srun standin 0 2; srun sh -c "$1"' sh "$KILL_AGENT"
	wait_for_jobs
	end_trace
	for role in step finish epilog; do
		assert grep -q "\"helper\", \"$role\"" <(calls_of_root)
	done
	assert grep -q "$STORE.*\.seg" trace
	assert_equal "$(calls_of_root | grep -v execve | grep -E "[\"<]/tmp/miopen-|$STORE" | head)" ''
}

@test "invariant 2: an agent that never answers does not drain the node" {
	site_config deadline=2
	submit alice -w n1 "$P" --wrap 'exec standin --wait-after end 0 1'
	wait_at_gate end
	agent=$(agent_pid n1)
	signal STOP "$agent"
	as_user alice scancel "$JOB"
	wait_for_jobs
	nodes_are_idle
	signal CONT "$agent"
	wait_until is_clean
}

@test "invariant 2: a broken configuration fails no batch job and drains no node" {
	site_config 'this is no setting'
	batch alice -w n1 --export=ALL,MIOPEN_CACHE_OPTIONS=persist --wrap 'standin 0 1'
	assert_said 'miopen-cache.conf, line 2.*runs without the cache'
	wait_for_jobs
	nodes_are_idle
}

pipe_is_full() {
	on_node login ps -C yes -o stat= | grep -q ^S
}

@test "invariant 2: a job whose standard error nobody reads does not drain its node" {
	mkfifo -m 666 stalled
	exec {reader}<>stalled
	submit alice -w n1 "$P" -e "$WORK/stalled" --wrap 'standin 0 1; yes >&2'
	wait_until pipe_is_full
	as_user alice scancel "$JOB"
	wait_for_jobs
	exec {reader}<&-
	assert nodes_are_idle
	assert_stored 0 1
}

@test "invariant 3: a build of the same version, or another GPU, gets none of a build's entries" {
	capture -0 as_user alice srun "$P" convs 0 1
	capture -0 as_user alice MIOPEN_TEST_ROOT="$THIRD" srun "$P" convs 0 1
	assert_cold
	capture -0 as_user alice NOGPU_CUS=104 srun "$P" convs 0 1
	assert_cold
	capture -0 as_user alice srun "$R" convs 0 1
	assert_warm
}

@test "invariant 3: with a dead agent, each process's work is saved under its own build and context" {
	start_ranks "$P" standin standin-twin 'env MIOPEN_DEBUG_CONV_DIRECT=0 standin' \
		'env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin'
	signal KILL "$(agent_pid n1)"
	for rank in 0 1 2 3; do
		ask "$rank" "$rank" 1
	done
	end_ranks
	step "$R" standin 0 4
	assert_counts cached=2 found=1 foreign=0
	step "$R" standin-twin 0 4
	assert_counts cached=1 found=1 foreign=0
	step "$R" env MIOPEN_DEBUG_CONV_DIRECT=0 standin 2 1
	assert_counts cached=1 found=1
	step "$R" env HIPRTC_COMPILE_OPTIONS_APPEND=-O1 standin 0 4
	assert_counts cached=1 found=1
}

@test "invariant 3: what is made after a change of context is not published under the earlier one" {
	start_ranks "$P" standin standin
	for rank in 0 1; do
		ask "$rank" 0 1
	done
	tell 0 MIOPEN_DEBUG_CONV_DIRECT=0
	tell 1 HIPRTC_COMPILE_OPTIONS_APPEND=-O1
	ask 0 1 1
	ask 1 2 1
	end_ranks
	step "$R" standin 1 1
	assert_counts cached=1 found=0
	step "$R" standin 2 1
	assert_counts cached=0 found=0
}

@test "invariant 4: a copy of kernels that is killed half-way is not served" {
	learn 0 300
	start_ranks "$R" 'standin --bulk' "env $(system_with_kernels) standin --bulk"
	ask 0 0 300 cached=300
	kill_inside_fill pwrite64 40 1 0 300
	assert_counts cached=300 found=300
	end_ranks
}

@test "invariant 4: nor is a copy of find records" {
	learn 0 3
	start_ranks "$R" standin standin
	ask 0 0 1 found=1
	kill_inside_fill copy_file_range 1 1 0 3
	assert_counts found=3
	end_ranks
}

@test "invariant 4: a damaged kernel never reaches another job" {
	start_ranks "$P" 'standin --damage hash'
	ask 0 0 1
	# Or it would take the kernel while that is still sound.
	stop_agent
	ask 0 1 1
	end_rank 0
	signal CONT "$AGENT"
	end_ranks
	step "$R" standin 0 2
	assert_counts cached=1
}

@test "invariant 5: a compaction that is killed loses nothing" {
	capture -0 as_user alice salloc -w n1 sh -c 'for shape in $(seq 0 14); do srun "$1" standin $shape 1; done' sh "$P"
	shelf=$(dirname "$(segments "$(kernel_file)" | head -n 1)")
	count=15
	# Before its output has a name, and between the removals of its inputs. A save makes neither call.
	for moment in rename,renameat,renameat2:when=1 unlinkat:when=3; do
		background step as_user alice srun -w n1 "$P" standin --wait-before "start$count" "$count" 1
		wait_at_gate "start$count"
		trace "$(agent_pid n1)" -P "$shelf" -e "inject=$moment:signal=KILL"
		open_gate "start$count"
		await step
		assert_output 'saved 1 kernel'
		wait_until grep -q 'killed by SIGKILL' trace
		end_trace
		count=$((count + 1))
		assert_stored 0 "$count"
		# The next compaction would stand back from this one's temporary for a minute.
		rm -f "$shelf"/.*.merge
	done
}

@test "invariant 5: a damaged file with a segment's name does not count as saved" {
	learn 0 2
	truncate -s 0 "$(segments "$(kernel_file)")"
	learn 0 2
	assert_stored 0 2
}

@test "invariant 6: shared storage sees no lock, no database and no change to a file" {
	use_faulty_store
	learn 0 1
	forget_faulty_operations
	capture -0 as_user alice srun -N2 -n4 "$P" sh -c 'standin 0 $((2 + SLURM_PROCID))'
	assert_output '; saved'
	output=$(faulty_operations)
	assert_output .seg
	assert_lines 0 '^f?lock |-(journal|wal|shm)$'
	assert_equal "$(grep -E '^(create|write|truncate) ' <<<"$output" | grep -vE '\.tmp$| -$')" ''

	faults nolocks nolinks
	learn 5 1
	assert_stored 0 6
}

@test "invariant 7: a step without MIOpen reads no segment, copies nothing and writes nothing to the store" {
	use_faulty_store default=persist
	learn 0 100
	forget_faulty_operations
	capture -0 as_user alice srun -w n1 -n4 sh -c 'find $MIOPEN_CACHE_RUN/caches $MIOPEN_CACHE_RUN/processes -type f'
	assert_equal "$output" ''
	wait_for_jobs
	output=$(faulty_operations)
	assert_lines 0 "$(build_id_of standin)|^(create|mkdir|write|link|rename|unlink) "
}

@test "invariant 7: a step without MIOpen leaves nothing behind, even before its job ends" {
	site_config default=persist
	background job as_user alice salloc -N2 sh -c 'srun true; gate end'
	wait_at_gate end
	wait_until not agent_pids
	assert_equal "$(find "$(node_tmp n1)" "$(node_tmp n2)" "$PROJECT" -mindepth 1)" ''
	open_gate end
	await job
}

@test "invariant 7: a program without MIOpen prints and ends as it would without us, also once the shim has gone" {
	script='echo out; echo err >&2; ls /proc/self/fd; grep -E "^(Threads|Sig(Blk|Ign|Cgt))" /proc/self/status
		eval "$1"; env true; exit 3'
	capture -3 as_user alice srun -w n1 sh -c "exec 2>&1; $script"
	expected=$(grep -v ^srun: <<<"$output")
	site_config default=persist
	capture -3 as_user alice srun -w n1 sh -c "exec 2>&1; $script" sh "$(removal_of '"$MIOPEN_CACHE_RUN"')"
	assert_equal "$(grep -v ^srun: <<<"$output")" "$expected"
}

@test "invariant 8: an inherited entry of LD_PRELOAD is not handed on once its file is another user's" {
	need_root
	mkfifo -m 666 go
	background job as_user alice LD_PRELOAD=libm.so.6 srun -w n1 "$R,report=quiet" \
		sh -c 'printenv LD_PRELOAD >before; read -r line <>go; printenv LD_PRELOAD'
	wait_until test -s before
	entry=$(sed -n 's/^libm.so.6://p' before)
	dir=$(run_dir)
	install -m 644 "$(node_tmp n1)${entry#/tmp}" copy
	mv "$dir" "$(node_tmp n1)/away"
	on_node_as n1 carol install -D -m 755 copy "$entry"
	echo 1<>go
	await job
	rm -r "$dir"
	assert_equal "$(grep -v miopen-cache: <<<"$output")" libm.so.6

	# Nor does a step take one from the environment that it is given.
	step --miopen-cache=off --export="ALL,LD_PRELOAD=libm.so.6:$entry" printenv LD_PRELOAD
	assert_equal "$output" libm.so.6
}

@test "invariant 8: another user cannot learn the shim's path" {
	need_root
	background job as_user alice srun -w n1 "$R" sh -c 'printenv LD_PRELOAD >entry; exec gate end'
	wait_at_gate end
	secret=$(basename "$(dirname "$(<entry)")")
	assert test "${#secret}" -ge 16
	capture on_node_as n1 carol sh -c 'find /tmp; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ /proc/[0-9]*/maps \
		/proc/net/unix | tr "\0" "\n"'
	assert_output "$(basename "$(run_dir)")"
	refute_output "$secret"
}

@test "invariant 8: a store that anyone may write gives no kernel" {
	learn 0 2
	chmod o+w "$(dirname "$(segments "$(kernel_file)" | head -n 1)")"
	step "$R" standin 0 2
	assert_counts cached=0
	assert_said 'refusing .*world-writable'
}

@test "invariant 9: recovery leaves a running program its directory" {
	start_ranks "$P" standin
	ask 0 0 1
	signal KILL "$(agent_pid n1)"
	wait_until not agent_pids n1
	step -w n1 "$P" true
	ask 0 1 1
	end_ranks
}

@test "invariant 9: a program does not wait for a delivery that is stopped" {
	start_pair "$P" standin
	agent=$(agent_pid n1)
	signal_rounds_at STOP records 1
	ask 0 1 1
	wait_until trace_shows 1 'stopped by SIGSTOP'
	signal STOP "$agent"
	ask 1 2 1
	end_trace
	signal CONT "$agent"
	end_ranks
}

@test "invariant 9: a tuning reaches the user's directory, though the agent is dead" {
	start_ranks "$R" "env MIOPEN_USER_DB_PATH=$WORK/mine standin --tune Solver:best"
	ask 0 0 1
	signal KILL "$(agent_pid n1)"
	ask 0 1 1
	end_ranks
	assert_equal "$(cat mine/*.udb.txt | grep -c '=Solver:best$')" 2
}

@test "invariant 9: or though the program is killed after a child of it has said goodbye" {
	start_ranks "$R" "env MIOPEN_USER_DB_PATH=$WORK/mine standin --tune Solver:best"
	ask 0 0 1
	tell 0 fork
	ask 0 1 1
	assert_equal "$(cat mine/*.udb.txt | grep -c '=Solver:best$')" 1
	signal KILL "$(<rank0.pid)"
	refute end_ranks
	assert_equal "$(cat mine/*.udb.txt | grep -c '=Solver:best$')" 2
}
