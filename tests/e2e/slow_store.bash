# shellcheck shell=bash disable=SC2154,SC2016
# Cases that `make test` runs small and `make test-full` at the size at which users met them.

# second_run_is_warm THOUSANDS-OF-KERNELS LATENCY-MS [SITE-LINE]...: a workload's 50 kernels lie beneath so many newer.
second_run_is_warm() {
	use_faulty_store
	learn 900000 50
	await_next_second
	as_user alice MIOPEN_USER_DB_PATH="$WORK/bulk" MIOPEN_CUSTOM_CACHE_DIR="$WORK/bulk" standin --bulk 0 "${1}000"
	rm "$WORK"/bulk/*.ufdb.txt
	as_user alice miopen-cache import --store "$FAULTY/cache" --library "$(library_of standin)" "$WORK/bulk"
	await_next_second
	site_config "store=$FAULTY/cache" "${@:3}"
	faults "latency=$2"
	step -w n1 "$P" standin --bulk 900000 50
	assert_counts compiled=50
	# The fetch that it abandons keeps neither its save nor the next step from the store.
	assert_said 'too slow' 'saved 50 kernels'

	step -w n1 "$R" standin --bulk 900000 50
	assert_warm
}

# crowd NODES: as many runs as nodes, each with a shape of its own from 100 on, which wait at the gate `end`. Each has
# a mount of its own, as a kernel changes a directory for one caller at a time. With that a run is up to eight processes,
# so those for which the suite's cap has no room start as the first ones end.
crowd() {
	local room=$((${SUITE_PROCESSES:-600} / 8))
	cat >node <<-'END'
		mkdir -m 777 "/tmp/node$1" "/tmp/node$1/project"
		faultfs "$FAULTS/backing" "/tmp/node$1/project" "$FAULTS/control" "$LIFETIME" "$FAULTS/log"
		trap 'umount --lazy --no-canonicalize "/tmp/node$1/project"' EXIT
		SLURM_PROCID=$1 setpriv --reuid alice --regid alice --init-groups \
			miopen-cache run --store "/tmp/node$1/project/cache" --local "/tmp/node$1" --checkpoint 0 -- \
			standin --wait-after end $((100 + $1)) 1
	END
	background crowd on_node login SLURM_STEP_NUM_TASKS="$1" FAULTS="$MC_DIR/faults" LIFETIME="$COMMAND_LIMIT" \
		HOME="$SHARED/home/alice" sh -c 'seq 0 $(($0 - 1)) | xargs -P "$1" -n 1 sh -e node' "$1" "$room"
	wait_at_gate end $(($1 < room ? $1 : room))
}

# job_after_crowd NODES LATENCY-MS
job_after_crowd() {
	use_faulty_store
	learn 0 1
	crowd "$1"
	faults "latency=$2"
	open_gate end
	await crowd
	assert_lines "$1" 'saved 1 kernel, 1 find record'
	step -w n1 "$P" standin 100 $(($1 + 1))
	assert_counts compiled=1 cached="$1"
	assert_said 'saved 1 kernel'
	refute_output 'could not'
	faults none
	assert_stored 100 $(($1 + 1))
}
