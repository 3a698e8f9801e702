#!/usr/bin/env bats
# tests/run starts each suite under tools/capped, which must end one that grows, and all that it has started.
# shellcheck disable=SC2016

bats_require_minimum_version 1.5.0
load assert

setup() {
	CAPPED=$BATS_TEST_DIRNAME/../tools/capped
	cd "$BATS_TEST_TMPDIR" || return
}

@test "a suite within its caps keeps its output and its status, and leaves no daemon" {
	run -3 "$CAPPED" sh -c 'setsid sleep 60 >&- 2>&- 3>&- & echo $! >pid; echo said; exit 3'
	assert_equal "$output" said
	refute test -e "/proc/$(<pid)"
}

@test "a suite with too many processes is ended, although they are orphans" {
	SUITE_PROCESSES=8 run -1 "$CAPPED" sh -c 'for i in $(seq 10); do (setsid sleep 60 & echo $! >>pids); done; sleep 60'
	assert_lines 1 '^not ok - .* was ended: it had [0-9]+ processes'
	while read -r pid; do
		refute test -e "/proc/$pid"
	done <pids
}

@test "a suite whose processes together take too much memory is ended" {
	local hog='import time; data = b"x" * (30 << 20); time.sleep(60)'
	SUITE_MEGABYTES=70 run -1 "$CAPPED" sh -c 'for i in 1 2 3; do /usr/bin/python3 -c "$0" & done; wait' "$hog"
	assert_lines 1 '^not ok - .* was ended: it took [0-9]+ MB'
}
