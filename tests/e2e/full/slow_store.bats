#!/usr/bin/env bats
# Slow and crowded stores at the sizes at which users met them, with the default deadline.
# shellcheck disable=SC2016

load ../common
load ../scale
load ../slow_store

@test "of 145 MB at 20 ms an operation, the second run gets what the first had to compile" {
	FAULTY_LIFETIME=900 second_run_is_warm 22 20
	assert_at_most 145000000 "$(store_bytes "$BACKED")"
}

@test "after 200 nodes have saved at 5 ms an operation, the next job is warm, and saves" {
	job_after_crowd 200 5
}

@test "after 50 nodes have saved at 20 ms an operation, the next job is warm, and saves" {
	job_after_crowd 50 20
}

# savers COUNT: so many save 27 kernels each to a new store, at one moment. Sets $operations, for each of them and with
# their compactions, and $peak, the most bytes that the store was seen to hold.
savers() {
	local bytes
	rm -rf "$BACKED" end end.waiting
	faults none
	learn 0 1
	background savers as_user alice sh -c 'seq "$0" | xargs -P "$0" -n 1 sh -c "$1"' "$1" \
		'exec miopen-cache run --checkpoint 0 -- standin --bulk --wait-after end $((100 * $0)) 27'
	wait_at_gate end "$1"
	forget_faulty_operations
	faults latency=1
	open_gate end
	peak=0
	while [[ ! -e savers.status ]] || pids_of miopen-compact >/dev/null; do
		bytes=$(store_bytes "$BACKED" 2>/dev/null)
		peak=$((bytes > peak ? bytes : peak))
	done
	await savers
	assert_lines "$1" 'saved 27 kernels, 27 find records'
	operations=$(($(faulty_operations | wc -l) / $1))
	echo "# $1 savers: $operations operations each; at most $peak bytes for $(store_bytes "$BACKED")" >&3
}

@test "100 savers at once take at most twice the operations of 12, and 2.5 times the bytes that they leave" {
	use_faulty_store
	savers 12
	few=$operations
	savers 100
	assert_at_most "$operations" $((2 * few))
	assert_at_most "$peak" $((5 * $(store_bytes "$BACKED") / 2))
}
