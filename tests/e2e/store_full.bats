#!/usr/bin/env bats
# A store at max_store makes room. tests/unit/test_store_room.c has the races and the kills.
# shellcheck disable=SC2154

load common
load commands

# The stand-in's shapes take about 6.5K each.
CAP=$((600 << 10))

is_within_cap() {
	(($(find "$STORE" -name '*.seg' -printf '%s\n' | awk '{ sum += $1 } END { print sum + 0 }') <= CAP))
}

# kernels_under NAME [PROGRAM]
kernels_under() {
	cache status --json --name "$1" --library "$(library_of "${2:-standin}")" | jq '[.caches[].kernels] | add // 0'
}

@test "one build that fills the store goes on saving, and an evicted workload is warm after one more run" {
	local first
	site_config max_store=$CAP
	for first in 0 100 200 300 400; do
		step -w n1 "$P" standin --bulk $first 50
		assert_output "saved 50 kernels"
		wait_until is_within_cap
	done
	step -w n1 "$R" standin --bulk 400 50
	assert_warm
	step -w n1 "$P" standin --bulk 0 50
	assert_counts compiled=50 found=50
	step -w n1 "$R" standin --bulk 0 50
	assert_warm
}

@test "a name that is kept on purpose and all tunings outlast a full store" {
	site_config max_store=$CAP
	step -w n1 "$P,name=kept" standin --bulk 0 30
	step -w n1 "$P" standin --bulk --tune Solver:1,2 0 30
	for first in 100 200 300; do
		step -w n1 "$P,name=mine" standin --bulk $first 50
		wait_until is_within_cap
	done
	assert_equal "$(kernels_under default)" 0
	step -w n1 "$S,name=kept" standin --bulk 0 30
	assert_warm
	step -w n1 "$R" standin --bulk 0 30
	assert_counts compiled=30 tuned=30
}

@test "where other names leave no room the report says so, and gc makes some" {
	site_config max_store=$CAP
	step -w n1 "$P,name=kept" standin --bulk 0 60
	step -w n1 "$P" standin --bulk 100 60
	assert_output "$STORE is full: other names and records take"
	assert_equal "$(kernels_under kept)" 60
	capture -0 cache gc --name kept --library "$(library_of standin)"
	step -w n1 "$P" standin --bulk 100 60
	assert_output "saved 60 kernels"
}

@test "the store remembers a max_store that was set, and a step that has none leaves it so" {
	site_config max_store=20G
	step -w n1 "$P" standin --bulk 0 5
	site_config max_store=
	step -w n1 "$P" standin --bulk 5 5
	capture -0 cache status
	assert_lines 1 "of 20G .*; the store remembers that max_store"
	# Without blocks, and under a name that the default cap could not be met beside.
	install -D -m 644 /dev/null "$STORE/v1/big/$(kernel_file)/abcd/0.seg"
	truncate -s 15G "$STORE/v1/big/$(kernel_file)/abcd/0.seg"
	await_bookkeeping
	rm -r "$STORE/v1/.meta"
	step -w n1 "$P" standin --bulk 10 5
	step -w n1 "$R" standin --bulk 0 15
	assert_warm
}
