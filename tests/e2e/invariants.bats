#!/usr/bin/env bats
# The seven invariants of docs/reliability.md. tests/mutants removes their guards, and finds these tests by name.
# shellcheck disable=SC2016

load common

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
	run -0 as_user alice salloc -w n1 "$P" sh -c 'srun standin 0 2; srun sh -c "$1"' sh "$KILL_AGENT"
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

@test "invariant 3: a build of the same version, or another GPU, gets none of a build's entries" {
	run -0 as_user alice srun "$P" convs 0 1
	run -0 as_user alice MIOPEN_TEST_ROOT="$THIRD" srun "$P" convs 0 1
	assert_cold
	run -0 as_user alice NOGPU_CUS=104 srun "$P" convs 0 1
	assert_cold
	run -0 as_user alice srun "$R" convs 0 1
	assert_warm
}

@test "invariant 3: what two builds wrote into one cache is published as neither's" {
	run -0 as_user alice srun -w n1 "$P" sh -c 'standin --wait-after end 0 1 &
		until [ -e end.waiting ]; do sleep 0.05; done; standin-twin --compile-ms 500 1 2; touch end; wait'
	for program in standin standin-twin; do
		run -0 as_user alice srun "$R" "$program" 0 3
		assert_counts foreign=0
	done
}

@test "invariant 4: a fill of kernels that is killed half-way is rolled back" {
	learn 0 3000
	kill_inside_fill "$(kernel_file)" 2 3000
	open_gate end
	await step
	assert_equal "$status" 0
	assert_counts cached=0 found=3000
}

@test "invariant 4: a fill of find records that is killed half-way leaves whole lines" {
	run -0 as_user alice srun -w n1 "$P" standin --bulk --damage garbage 0 6000
	kill_inside_fill "$(find_file_of standin)" 2 6000
	assert_whole_lines "$(run_dir)/caches/0/$(find_file_of standin)"
	open_gate end
	await step
	assert_equal "$status" 0
	assert test "$(total found)" -gt 0 -a "$(total found)" -lt 6000
}

@test "invariant 4: a damaged kernel never reaches another job" {
	run -0 as_user alice srun "$P" standin --damage hash 0 2
	run -0 as_user alice srun "$R" standin 0 2
	assert_counts cached=1
}

@test "invariant 5: a compaction that is killed loses nothing" {
	run -0 as_user alice salloc -w n1 sh -c 'for shape in $(seq 0 14); do srun "$1" standin $shape 1; done' sh "$P"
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
	run -0 as_user alice srun -N2 -n4 "$P" sh -c 'standin 0 $((2 + SLURM_PROCID))'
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
	use_faulty_store default=persist "library=$(library_of standin)"
	learn 0 100
	forget_faulty_operations
	run -0 as_user alice srun -w n1 -n4 sh -c 'find $MIOPEN_CACHE_RUN/caches -type f -printf "%s\n"'
	assert_equal "$(sort -u <<<"$output")" 0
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
