#!/usr/bin/env bats
# The line with which a step ends.
# shellcheck disable=SC2016

load common
load verified_store

assert_report() {
	assert_equal "$(grep '^miopen-cache:' <<<"$output")" "miopen-cache: n1: $1"
}

@test "each mode says what it warmed and what it saved, or why not" {
	step -N2 -n4 "$P" convs 0 1
	assert_said 'n1: ran cold: the store has nothing for this MIOpen build and GPU yet; '
	step -w n1 "$P" convs 0 3
	assert_report "warmed $(shapes 1); saved $(shapes 2) to $STORE"
	step -N2 -n4 "$P" convs 0 3
	assert_report "warmed $(shapes 3); nothing new to save"
	step -w n1 "$R" convs 0 1
	assert_report "warmed $(shapes 3); readonly mode saves nothing"
	step -w n1 --miopen-cache=isolate convs 0 1
	assert_cold
	assert_report 'ran cold and saves nothing, as the mode is isolate'
}

@test "the report goes to standard error, and leaves standard output to the program" {
	run -0 --separate-stderr as_user alice srun "$P,report=verbose" standin 0 1
	assert_lines 1 .
	# shellcheck disable=SC2154
	output=$stderr
	assert_output "saved $(shapes 1)"
	assert_equal "$(grep -vc '^miopen-cache: ' <<<"$output")" 0
}

@test "a program that fails or is killed still has its report" {
	failing_step "$P" sh -c 'standin 0 1; exit 7'
	assert_equal "$status" 7
	assert_said "saved $(shapes 1)"
	failing_step "$P" standin --kill 1 1
	assert_said "saved $(shapes 1)"
}

@test "report=verbose adds the build, the files, the times and what still had to be compiled" {
	step "$P" convs 0 1
	for option in "$R" "$P"; do
		step -N2 "$option,report=verbose" convs 0 2
		assert_lines 1 "n1: +build $(build_id_of "$OLD") at .*libMIOpen"
		assert_lines 1 "n1: +file $(kernel_file) .*: 1 kernel in [0-9.]+ ?[KM]"
		assert_lines 1 "n1: +file $(find_file_of "$OLD") .*: 1 find record in [0-9]"
		assert_lines 1 'n1: +still had to compile .*MIOpenConv'
		assert_lines 1 'n1: +time in ms: prepare [0-9.]+, identify [0-9.]+, fetch [0-9.]+, fill [0-9.]+, collect '
		assert_lines 0 'miopen-cache: n2'
	done
	step "$P,report=verbose" convs 0 2
	refute_output 'still had to compile'
}

@test "report=quiet says nothing of a step that went well, but tells a fault" {
	run -0 as_user alice MIOPEN_USER_DB_PATH=/tmp/mine srun "$P,report=quiet" standin 0 1
	assert_silent
	assert_equal "$(stored ukdb)" 1
	step "$R,report=quiet,store=/absent/cache" standin 0 1
	assert_said /absent
}

@test "under the site's default, only a step that uses MIOpen hears of a fault" {
	site_config default=readonly store=/absent/cache
	step true
	assert_equal "$output" ''
	step standin 0 1
	assert_said 'ran cold' /absent
}

@test "the site's default passes over a node without the device" {
	plugin_args default=persist device=/dev/absent
	step standin 0 1
	assert_silent
	assert_nothing_stored
}

@test "a store that anyone may write is refused, with the reason" {
	step "$P" standin 0 1
	chmod o+w "$STORE"
	step "$R" standin 0 1
	chmod o-w "$STORE"
	assert_cold
	assert_said 'ran cold' "$STORE" writ
}

@test "max_store stops the saving, and the report says so" {
	site_config max_store=1M
	step "$P" standin --bulk 0 400
	assert_said max_store
	assert_equal "$(stored ukdb)" 0
}
