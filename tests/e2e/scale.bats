#!/usr/bin/env bats
# What a step costs the rest of the cluster, in counts. The times are the benchmark's: see docs/performance.md.
# shellcheck disable=SC2016

load common
load scale

# trace_step NAME SRUN-ARGUMENT...: a job under strace, from slurmd down, with its epilog. Leaves $WORK/NAME.trace.
trace_step() {
	trace "$(<"$MC_DIR/pid/slurmd-n1")" -z -e trace=%process,open,openat
	as_user alice srun -w n1 "${@:2}"
	wait_for_jobs
	end_trace
	mv "$WORK/trace" "$WORK/$1.trace"
}

forks_in() {
	grep -E '^[0-9]+ +(v?fork|clone3?)\(' "$WORK/$1.trace" | grep -vc CLONE_THREAD
}

# Without numbers, as Slurm names files after jobs and processes.
files_in() {
	sed -nE 's/^[0-9]+ +(open|openat|execve)\([^"]*"([^"]*)".*/\2/p' "$WORK/$1.trace" | tr -d 0-9 | sort -u
}

# metadata_of TASKS STORE: the operations of a step in which every task is warmed and learns the same, by kind.
# Sharing with other nodes is left out, as its cost goes by time.
metadata_of() {
	forget_faulty_operations
	capture -0 as_user alice srun -w n1 --overcommit -n "$1" "$P,store=$2,share=none" standin --bulk 0 11
	assert_lines "$1" 'failed=0 compiled=1 cached=10 '
	assert_output "saved 1 kernel, 1 find record"
	await_bookkeeping
	faulty_operations | awk '$1 != "read" && $1 != "write" { print $1 }' | sort >"$WORK/metadata"
}

wake_ups() {
	on_node login awk '/^voluntary_ctxt_switches/ { n += $2 } END { print n }' "/proc/$1/status"
}

# wakes_at_most COUNT: the agent, in three seconds. That nothing happens can only be seen by letting time pass.
wakes_at_most() {
	local agent before
	agent=$(agent_pid n1) && before=$(wake_ups "$agent") && sleep 3 &&
		assert_at_most $(($(wake_ups "$agent") - before)) "$1"
}

# It leaves the store alone. It looks at the node's free space, twice a second if there is little.
is_idle() {
	forget_faulty_operations
	wakes_at_most 8 && assert_equal "$(faulty_operations)" ""
}

@test "a step with off forks nothing and reads only the configuration" {
	need_root
	site_config default=persist
	replace_config plugstack.conf </dev/null
	as_user alice srun -w n1 true # slurmd looks a user up once
	wait_for_jobs
	trace_step without true
	plugin_args
	trace_step off --miopen-cache=off true
	trace_step on true

	assert_equal "$(forks_in off)" "$(forks_in without)"
	assert_equal "$(comm -23 <(files_in off) <(files_in without) | xargs)" \
		"/etc/miopen-cache.conf /usr/local/lib/slurm/spank_miopen.so"
	# The trace does see the plugin at work.
	assert test "$(forks_in on)" -gt "$(forks_in without)"
	assert grep -qx /usr/local/bin/miopen-cache <(files_in on)
}

@test "8 tasks read the store once" {
	mount_faulty
	learn 0 500 "$P,store=$FAULTY/cache"
	learn 500 500 "$P,store=$FAULTY/cache"

	forget_faulty_operations
	capture -0 as_user alice srun -w n1 "$R,store=$FAULTY/cache,share=node" standin 495 10
	local reads_of_one
	reads_of_one=$(faulty_operations | grep -c '^read ')

	forget_faulty_operations
	capture -0 as_user alice srun -w n1 -n 8 "$R,store=$FAULTY/cache,share=node" standin 495 10
	assert_warm 8
	assert_equal "$(faulty_operations | sed -n 's/^open //p' | sort)" \
		"$(find "$FAULTY_BACKING" -name '*.seg' -printf '/%P\n' | sort)"
	# The kernel's read-ahead varies a little.
	assert_at_most "$(faulty_operations | grep -c '^read ')" $((reads_of_one * 3 / 2))
}

@test "a finish with nothing new reads no kernel and no segment" {
	mount_faulty
	learn 0 1000 "$P,store=$FAULTY/cache"
	background step as_user alice strace -fyo trace -e trace=read,pread64,prctl \
		miopen-cache run --store "$FAULTY/cache" --share node -- standin --wait-after end 0 20
	wait_at_gate end
	forget_faulty_operations
	open_gate end
	await step
	assert_warm
	assert_output "nothing new to save"
	# It only records the step's use, and opens no cache file's directory.
	assert_equal "$(faulty_operations | grep '/v1/default/[^.]')" ""

	# A kernel has over 5,000 bytes.
	capture -0 awk '/PR_SET_NAME, "miopen-/ { ours[$1] }
		/read(64)?\([0-9]+<[^>]*\.u?kdb>/ { if ($1 in ours) helpers += $NF; else program += $NF }
		END { print helpers + 0, program + 0 }' trace
	assert_at_most "${output% *}" 100000
	assert test "${output#* }" -gt 100000
}

@test "with share=node, checkpoints with nothing new touch no shared storage, and the agent all but sleeps" {
	mount_faulty
	learn 0 100 "$P,store=$FAULTY/cache"
	background step as_user alice srun -w n1 -n 2 "$P,store=$FAULTY/cache,checkpoint=1,share=node" \
		standin --wait-after end 90 20
	wait_at_gate end 2
	# The tasks' ten new shapes show that checkpoints are on.
	STORE=$FAULTY_BACKING/cache wait_until has_stored ufdb.txt 110
	wait_until is_idle
	open_gate end
	await step
	assert_output "saved 10 kernels"
}

@test "a step whose programs have ended does not look at the store, and its agent all but sleeps" {
	mount_faulty
	learn 0 10 "$P,store=$FAULTY/cache"
	background step as_user alice srun -w n1 "$P,store=$FAULTY/cache" sh -c 'standin --wait-after runs 0 10; gate end'
	wait_at_gate runs
	# While the program lives, it does.
	wait_until pids_of miopen-store
	wait_until not is_idle
	open_gate runs
	wait_at_gate end
	wait_until is_idle
}

@test "the agent of a step without MIOpen does not wake" {
	background step as_user alice srun -w n1 "$P" gate end
	wait_at_gate end
	wait_until wakes_at_most 0
}

@test "a node's metadata operations are the same for 1 and 64 tasks" {
	mount_faulty
	learn 0 10 "$P,store=$FAULTY/one,checkpoint=0"
	learn 0 10 "$P,store=$FAULTY/many,checkpoint=0"
	metadata_of 1 "$FAULTY/one"
	mv metadata one
	metadata_of 64 "$FAULTY/many"
	assert grep -qx link one
	assert_equal "$(uniq -c metadata)" "$(uniq -c one)"
}

@test "metadata operations grow with the segments, and not with the entries" {
	mount_faulty
	local name counts=()
	learn 0 10 "$P,store=$FAULTY/small,checkpoint=0"
	as_user alice miopen-cache run --store "$FAULTY/large" --checkpoint 0 -- sh -c 'standin 0 10; standin --bulk 100 1000'
	learn 0 5 "$P,store=$FAULTY/split,checkpoint=0"
	learn 5 5 "$P,store=$FAULTY/split,checkpoint=0"
	for name in small large split; do
		metadata_of 1 "$FAULTY/$name"
		counts+=("$(grep -vc getattr metadata)")
	done
	assert_equal "${counts[1]}" "${counts[0]}"
	# Two more segments, each opened by the fill and at most once by the save.
	assert test "${counts[2]}" -gt "${counts[0]}"
	assert_at_most "${counts[2]}" $((counts[0] + 4))
}
