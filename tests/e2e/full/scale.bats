#!/usr/bin/env bats
# Crowds of writers on one store. Each is a whole `miopen-cache run`, with an agent of its own.
# shellcheck disable=SC2016

load ../common
load ../scale

setup_file() {
	start_machine
}

# nodes COUNT STORE: they start one by one, learn the same but for their timings, and all end at once. Each
# is three processes, and more at its end, so larger crowds are for tests/unit/test_store_crowd.c.
nodes() {
	as_user alice NOGPU_JITTER=3 bash -ec '
		exec 9>barrier
		flock 9
		rm -f ready && mkfifo ready && exec 8<>ready
		for node in $(seq "$0"); do
			mkdir -p "/tmp/nodes/$node"
			miopen-cache run --store "$1" --local "/tmp/nodes/$node" --checkpoint 0 -- \
				sh -ec "standin --bulk 1 4; echo >&8; exec flock -s barrier true" 9>&- &
			read -r -u 8
		done
		exec 9>&-
		wait
		rmdir /tmp/nodes/*' "$@"
}

@test "30 nodes that save the same entries at once leave at most twice the bytes of one" {
	capture -0 nodes 1 "$WORK/one"

	capture -0 nodes 30 "$WORK/many"
	assert_cold 30
	assert_equal "$(grep -c 'saved 4 kernels, 4 find records' <<<"$output")" 30
	assert_at_most "$(store_bytes many/v1)" $((2 * $(store_bytes one/v1)))
	capture -0 as_user alice miopen-cache run --store "$WORK/many" -- standin 1 4
	assert_warm
}

@test "1,000 jobs with new entries, eight at a time, never leave over 64 segments of a cache file" {
	cat >job <<-'END'
		miopen-cache run -- standin "$2" 1 2>&1 | grep -q 'saved 1 kernel, 1 find record' || exit 1
		for shelf in "$1"/v1/default/*/*/; do
			set -- "$shelf"*.seg
			echo $#
		done
	END
	COMMAND_LIMIT=900 capture -0 as_user alice sh -c 'seq 0 999 | xargs -P 8 -n 1 sh job "$0"' "$STORE"
	assert_equal "${#lines[@]}" 2000
	assert_at_most "$(sort -n <<<"$output" | tail -n 1)" 64

	capture -0 as_user alice miopen-cache run -- standin --bulk 0 1000
	assert_counts compiled=0 found=1000
}
