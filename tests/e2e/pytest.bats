#!/usr/bin/env bats
# The pytest plugin, installed with pip, under the real pytest-xdist.
# shellcheck disable=SC2016 # the tasks' shells expand these

load common
load python

setup_file() {
	start_cluster -N 1
	need_python
}

setup() {
	begin_test
	need_own_system
	cp "$REPO/tests/e2e/python/suite.py" test_suite.py
	cat >conftest.py <<-'EOF'
		import os
		with open("workers.txt", "a") as seen:
		    print(os.environ.get("PYTEST_XDIST_WORKER"), "cache=%s" % os.environ.get("MIOPEN_USER_DB_PATH"), file=seen)
	EOF
}

PYTEST=(/usr/bin/python3 -m pytest -p no:cacheprovider)

# read_logs: adds to the output what the tests printed, and the cache that each worker's conftest.py saw.
read_logs() {
	output+=$'\n'$(cat ./*.log && grep ^gw workers.txt)
	rm ./*.log workers.txt
}

@test "under Slurm the workers' programs are saved, and under run they are then warm" {
	step "$P" "${PYTEST[@]}" -n 2
	read_logs
	assert_cold 4
	assert_saved 4

	capture -0 as_user alice miopen-cache run --mode readonly -- "${PYTEST[@]}" -n 2
	read_logs
	assert_warm 4
	assert_said "$(loaded 4)"
	assert_stored_builds "$OLD"
}

@test "without the shim each worker has a directory, also a crashed one's replacement, and all are saved" {
	option=$P,shim=off,library=$(library_of "$OLD")
	step "$option" convs 2 2
	capture -1 as_user alice CRASH_AT=0 srun "$option" "${PYTEST[@]}" -n 2
	read_logs
	assert_output "1 failed, 3 passed"
	assert_lines 1 '^gw2 cache='
	assert_caches 3
	assert_lines 2 ' compiled=0 '
	assert_saved 2
}

@test "outside a step the workers are isolated, and nothing is left even of one that crashed" {
	capture -1 as_user alice CRASH_AT=0 "${PYTEST[@]}" -n 2
	read_logs
	assert_output "1 failed, 3 passed"
	assert_lines 1 '^miopen-cache: each worker starts with an empty'
	assert_caches 3
	assert_cold 4
	assert_equal "$(find "$(node_tmp login)" "$SHARED/home" -name '*miopen*' ! -name miopen-lockfiles -o -name '*.lock')" ""
}

@test "a MIOpen that conftest.py starts in the worker itself has a cache of its own, and is saved" {
	cat >conftest.py <<-'EOF'
		import convs, os
		if "PYTEST_XDIST_WORKER" in os.environ:
		    convs.here(int(os.environ["PYTEST_XDIST_WORKER"][2:]), 1)
		    with open("workers.txt", "a") as seen:
		        print("cache=%s" % convs.lock_file(), file=seen)
	EOF
	echo 'def test_nothing(): pass' >test_suite.py
	step "$P" "${PYTEST[@]}" --dist each --tx '2*popen//python=python-with-miopen'
	assert_saved 2
	output=$(<workers.txt) assert_caches 2
}
