#!/usr/bin/env bats
# Several workers in one task: unchanged, with `miopen-cache exec`, and with the Python function.
# shellcheck disable=SC2016 # the tasks' shells expand these

load common
load python

setup_file() {
	start_cluster -N 1
	need_python
}

SHOW='echo cache=$MIOPEN_USER_DB_PATH'

@test "unchanged workers of multiprocessing each have a cache of their own, and are saved and then warm" {
	need_own_system
	cat >pool.py <<-'EOF'
		import convs, ctypes, multiprocessing

		def work(shape):
		    convs.here(shape, 1)
		    print("cache=%s" % convs.lock_file(), flush=True)

		ctypes.CDLL("libMIOpen.so.1")
		for shape in range(3):
		    multiprocessing.get_context("fork").Process(target=work, args=(shape,)).start()
	EOF
	step "$P" python-with-miopen pool.py
	assert_caches 3
	assert_saved 3
	step "$R" python-with-miopen pool.py
	assert_warm 3
}

@test "four workers under exec have four caches, and a later run is warm from them all" {
	capture -0 as_user alice miopen-cache run -- sh -c 'for w in 0 1 2 3; do
		LOCAL_RANK=$w miopen-cache exec -- sh -c "$0; convs $w 1" & done; wait' "$SHOW"
	assert_caches 4
	assert_cold 4
	assert_saved 4

	capture -0 as_user alice miopen-cache run -- convs 0 4
	assert_warm
	assert_stored_builds "$OLD"
}

@test "exec gives a rank the same cache again, and changes every form of both variables" {
	capture -0 as_user alice LOCAL_RANK=3 srun "$P" sh -c 'for _ in 1 2; do
		miopen-cache exec -- sh -c "convs 0 1; env"; done'
	assert_equal "$(total compiled)" "$(kernels_for 1)"
	assert_lines 12 '^(APPTAINERENV_|SINGULARITYENV_)?MIOPEN_(USER_DB_PATH|CUSTOM_CACHE_DIR)=.*/0\.rank3\}?$'
	assert_saved 1
}

@test "without LOCAL_RANK each exec gets a new warm cache, and what the earlier ones learned is saved" {
	as_user alice srun "$P" convs 0 1
	capture -0 as_user alice srun "$P" sh -c 'for w in 1 2 3; do
		miopen-cache exec -- sh -c "$0; convs 0 1; convs $w 1"; done' "$SHOW"
	assert_caches 3
	assert_lines 3 'compiled=0 '
	assert_saved 3
}

@test "a long row of short workers neither piles up caches nor loses entries" {
	background job as_user alice srun "$P" sh -c 'for w in $(seq 0 19); do miopen-cache exec -- standin $w 1; done; gate end'
	wait_at_gate end
	wait_until not compgen -G "$(run_dir)/processes/*"
	open_gate end
	await job
	assert_saved 20
}

@test "a program that exec's child has left in the background keeps its cache when the next worker comes" {
	as_user alice srun "$P" convs 0 1
	capture -0 as_user alice srun "$P" sh -c '{ miopen-cache exec -- sh -c "$0"; miopen-cache exec -- touch start; } | cat' \
		'(gate start; ls "$MIOPEN_USER_DB_PATH" && convs 0 1) &'
	assert_warm
}

@test "the same rank in two tasks has two caches" {
	capture -0 as_user alice LOCAL_RANK=0 srun -n2 "$P" miopen-cache exec -- sh -c "$SHOW"'; convs $SLURM_PROCID 1'
	assert_caches 2
	assert_saved 2
}

@test "exec inside exec keeps a rank's cache, and gives another rank or none its own" {
	capture -0 as_user alice LOCAL_RANK=0 srun "$P" miopen-cache exec -- sh -c 'eval "$0"
		miopen-cache exec -- sh -c "$0; convs 0 1"
		LOCAL_RANK=1 miopen-cache exec -- sh -c "$0; convs 1 1"
		env -u LOCAL_RANK miopen-cache exec -- sh -c "$0; convs 2 1"
		convs 3 1' "$SHOW"
	assert_lines 2 'cache=.*/0\.rank0$'
	assert_caches 3
	assert_saved 4
}

@test "outside a step exec says so, changes nothing and passes the status on" {
	capture -7 as_user alice MIOPEN_USER_DB_PATH=/mine miopen-cache exec -- sh -c "$SHOW; exit 7"
	assert_lines 1 '^cache=/mine$'
	assert_lines 1 '^miopen-cache: .*changes nothing'
}

OWN_CACHE='import convs, miopen_cache, sys
print("cache=%s" % miopen_cache.use_own_cache(), flush=True)
convs.here(int(sys.argv[1]), 1)'

@test "with the agent dead, workers run cold and are saved, and the Python function still gives a directory" {
	need_own_system
	with_agent KILL "$P" sh -c 'eval "$0"; miopen-cache exec -- convs 0 1; python-with-miopen -c "$1" 1' "$SHOW" "$OWN_CACHE"
	assert_equal "$status" 0
	assert_caches 2
	assert_cold 2
	assert_lines 1 '^miopen-cache: .*agent.*this worker runs cold'
	assert_saved 2
}

@test "with the agent dead, no worker of a strict step compiles" {
	need_own_system
	as_user alice srun "$P" convs 0 1
	with_agent KILL "$S" sh -c 'miopen-cache exec -- convs 1 1; echo status=$?; python-with-miopen -c "$0" 1
		echo status=$?' "$OWN_CACHE"
	assert_lines 1 '^cache=None$'
	assert_lines 2 '^status=[1-9]'
	refute_output "failed=0"
}

@test "a strict step guards its workers' caches" {
	need_own_system
	as_user alice srun "$P" convs 0 1
	capture -0 as_user alice srun "$S" miopen-cache exec -- convs 0 1
	assert_warm
	capture ! as_user alice srun "$S" python-with-miopen -c "$OWN_CACHE" 1
	assert_lines 1 'cache=.*/caches/new-'
	assert_output "strict"
	refute_output "failed=0"
}

@test "the Python function serves a MIOpen in the calling process, with two builds side by side" {
	need_own_system
	local both='for tree in "$@"; do MIOPEN_TEST_ROOT=$tree python-with-miopen -c "$0" 0 & done; wait'
	capture -0 as_user alice srun "$P" sh -c "$both" "$OWN_CACHE" "$OLD" "$NEW"
	assert_caches 2
	assert_cold 2
	assert_saved 2
	assert_stored_builds "$OLD" "$NEW"

	capture -0 as_user alice srun "$R" sh -c "$both" "$OWN_CACHE" "$OLD" "$NEW"
	assert_warm 2
}

@test "a launcher that has loaded libMIOpen, as by import torch, disturbs neither shared nor own caches" {
	need_own_system
	cat >launcher.py <<-'EOF'
		import ctypes, os, subprocess
		ctypes.CDLL("libMIOpen.so.1")
		# Without what the stand-in for the GPU has put into this process.
		plain = {name: value for name, value in os.environ.items() if not name.startswith("MIOPEN_DEBUG")}
		plain["LD_PRELOAD"] = ""
		subprocess.run("convs 0 1 & convs 1 1 & miopen-cache exec -- convs 2 1; wait", shell=True, env=plain)
	EOF
	capture -0 as_user alice srun "$P" python-with-miopen launcher.py
	assert_saved 3
	capture -0 as_user alice srun "$S" python-with-miopen launcher.py
	assert_warm 3
}

@test "the Python function goes by the rank, warms its directory under shim=off, and keeps the user's tunings" {
	need_own_system
	step "$P" convs 0 1
	step "$P,shim=off,library=$(library_of "$OLD")" env LOCAL_RANK=2 python-with-miopen -c "$OWN_CACHE" 0
	assert_warm
	assert_lines 1 'cache=.*/0\.rank2$'

	as_user alice MIOPEN_USER_DB_PATH="$WORK/own" MIOPEN_CUSTOM_CACHE_DIR=/tmp/kernels standin --tune A:1 0 1
	step "$P" env MIOPEN_USER_DB_PATH="$WORK/own" /usr/bin/python3 -c \
		'import miopen_cache, os; miopen_cache.use_own_cache(); os.system("standin 0 1")'
	assert_counts tuned=1
}

@test "called after MIOpen has started, the Python function says so, and nothing is lost" {
	need_own_system
	for tree in "$OLD" "$NEW"; do
		capture -0 as_user alice MIOPEN_TEST_ROOT="$tree" srun "$P" python-with-miopen -c \
			"import convs; convs.here(0, 1); $OWN_CACHE" 1
		assert_lines 1 '^cache=None$'
		assert_lines 1 '^miopen-cache: .*call use_own_cache\(\) earlier'
		assert_saved 2
	done
}
