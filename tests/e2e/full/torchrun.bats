#!/usr/bin/env bats
# The real torchrun with eight workers in one task. Debian's PyTorch has no GPU, so the workers run convs.
# shellcheck disable=SC2016 # the workers' shells expand these

load ../common
load ../python

setup_file() {
	start_cluster -N 1
	need_python
}

# Without -r and -t, PyTorch 1.13's torchrun crashes on Python 3.11.
TORCHRUN=(torchrun --nproc_per_node=8 -r 1 -t 1 --monitor_interval 0.1 --no_python)
WORK_OF_RANK='echo cache=$MIOPEN_USER_DB_PATH; convs $LOCAL_RANK 1'

@test "eight unchanged workers have a cache each, and are saved and then warm" {
	step "$P" "${TORCHRUN[@]}" python-with-miopen -c 'import convs, os
convs.here(int(os.environ["LOCAL_RANK"]), 1); print("cache=%s" % convs.lock_file())'
	assert_caches 8
	assert_cold 8
	assert_saved 8
	assert_stored_builds "$OLD"

	step "$P" "${TORCHRUN[@]}" convs 0 8
	assert_warm 8
	assert_output "nothing new to save"
}

@test "eight workers that open at once all wait for the fill from a slow store" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	as_user alice srun "$P" convs 0 2
	background job as_user alice srun "$R" "${TORCHRUN[@]}" convs --wait-before start 0 2
	wait_at_gate start 8
	faults latency=50
	open_gate start
	await job
	assert_warm 8
}

@test "under exec each worker has its own cache, and is saved and then warm" {
	capture -0 as_user alice srun "$P" "${TORCHRUN[@]}" miopen-cache exec -- sh -c "$WORK_OF_RANK"
	assert_caches 8
	assert_cold 8
	assert_saved 8

	capture -0 as_user alice srun "$S" "${TORCHRUN[@]}" miopen-cache exec -- convs 0 8
	assert_warm 8
	assert_stored_builds "$OLD"
}

@test "with the Python function each worker's own MIOpen has its own cache, and is saved and then warm" {
	cat >train.py <<-'EOF'
		import convs, miopen_cache, os
		print("cache=%s" % miopen_cache.use_own_cache(), flush=True)
		convs.here(int(os.environ["LOCAL_RANK"]), 1)
	EOF
	capture -0 as_user alice srun "$P" "${TORCHRUN[@]}" python-with-miopen train.py
	assert_lines 8 'cache=.*/0\.rank[0-7]$'
	assert_caches 8
	assert_saved 8

	capture -0 as_user alice srun "$S" "${TORCHRUN[@]}" python-with-miopen train.py
	assert_warm 8
}

@test "restarted workers get their caches back, warm with what they had learned" {
	cat >worker.sh <<-'EOF'
		echo "cache=$MIOPEN_USER_DB_PATH"
		[ "$TORCHELASTIC_RESTART_COUNT" = 0 ] || exec convs "$LOCAL_RANK" 1
		exec convs --wait-after never "$LOCAL_RANK" 1 >"first-$LOCAL_RANK.log"
	EOF
	background job as_user alice srun "$P" "${TORCHRUN[@]}" --max_restarts 1 miopen-cache exec -- sh worker.sh
	wait_at_gate never 8
	signal KILL "$(gate_pids never | sed -n 1p)"
	await job
	assert_equal "$status" 0
	assert_lines 16 'cache=/'
	assert_caches 8
	assert_warm 8
	assert_saved 8
}
