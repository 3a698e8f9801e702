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

@test "under Slurm each of four workers has its own cache, and under run they are then warm" {
	run -0 as_user alice srun "$P" "${PYTEST[@]}" -n 4
	read_logs
	assert_caches 4
	assert_cold 8
	assert_saved 8

	run -0 as_user alice miopen-cache run --mode readonly -- "${PYTEST[@]}" -n 4
	read_logs
	assert_caches 4
	assert_warm 8
	assert_lines 1 '^miopen-cache: '
	assert_stored_builds "$OLD"
}

@test "a crashed worker's entries are saved, and its replacement has a cache of its own" {
	as_user alice miopen-cache run -- convs 4 4
	run -1 as_user alice CRASH_AT=0 miopen-cache run -- "${PYTEST[@]}" -n 4
	read_logs
	assert_output "1 failed, 7 passed"
	assert_lines 1 '^gw4 cache='
	assert_caches 5
	assert_lines 4 ' compiled=0 '
	assert_saved 4
}

@test "outside a step the workers are isolated, and nothing is left even of one that crashed" {
	run -1 as_user alice CRASH_AT=0 "${PYTEST[@]}" -n 4
	read_logs
	assert_output "1 failed, 7 passed"
	assert_lines 1 '^miopen-cache: each worker starts with an empty'
	assert_caches 5
	assert_cold 8
	assert_equal "$(find "$(node_tmp login)" "$SHARED/home" -name '*miopen*' ! -name miopen-lockfiles -o -name '*.lock')" ""
}

@test "the plugin serves a MIOpen that conftest.py starts in the worker itself" {
	echo 'if "PYTEST_XDIST_WORKER" in os.environ: import convs; convs.here(int(os.environ["PYTEST_XDIST_WORKER"][2:]), 1)' \
		>>conftest.py
	echo 'def test_used(): import os; assert os.listdir(os.environ["MIOPEN_USER_DB_PATH"])' >test_suite.py
	run -0 as_user alice srun "$P" "${PYTEST[@]}" --dist each --tx '2*popen//python=python-with-miopen'
	assert_output "2 passed"
	assert_saved 2
}
