#!/usr/bin/env bats
# salloc, terminals, and steps that overlap a running one.
# shellcheck disable=SC2016

load common
load verified_store

# at_terminal USER COMMAND-LINE: the terminal gets what `type_in` types, and its input never ends.
at_terminal() {
	local keys
	[[ -p keys ]] || mkfifo keys
	exec {keys}<>keys
	as_user "$1" script -qec "$2" /dev/null <&"$keys" | tr -d '\r'
	return "${PIPESTATUS[0]}"
}

type_in() {
	wait_until test -p keys
	printf %s "$1" >keys
}

@test "another user's files directly in /tmp do not trouble a terminal session" {
	need_root
	on_node_as n1 bob MIOPEN_USER_DB_PATH=/tmp MIOPEN_CUSTOM_CACHE_DIR=/tmp convs 0 1
	on_node_as n1 bob sh -c 'chmod 600 /tmp/gfx*'
	capture -0 at_terminal alice "salloc -Q -w n1 $P srun --pty convs 0 1"
	assert_cold
	assert_said "saved $(shapes 1)"
	refute_output /tmp/gfx
	capture -0 at_terminal alice "salloc -Q -w n1 $P srun --pty convs 0 1"
	assert_warm
}

@test "the shell that salloc starts on a node has a cache, and its steps have their own" {
	background session at_terminal alice "salloc -Q -w n1 $P"
	type_in 'convs 0 1; printenv MIOPEN_USER_DB_PATH >shell; '
	type_in 'srun sh -c "printenv MIOPEN_USER_DB_PATH >step; convs 1 1" </dev/null; exit'$'\n'
	await session
	assert_equal "$status" 0
	assert_cold 2
	assert_lines 2 "miopen-cache: n1: .*saved $(shapes 1)"
	assert_lines 2 'miopen-cache:'
	assert grep -q '^/tmp/miopen-cache\..*\.interactive\.' shell
	refute cmp -s shell step
	step "$R" convs 0 2
	assert_warm
}

@test "an allocation's steps inherit its option, and may override a part of it" {
	capture -0 as_user alice salloc -Q "$P,name=tuned" sh -ec "srun standin 0 1; srun $R standin 0 2; srun standin 0 2"
	assert_lines 2 'compiled=1 cached=1'
	assert_lines 1 'readonly mode'
	assert_equal "$(ls "$STORE/v1")" tuned
}

@test "a step that overlaps a running one says nothing, copies nothing and disturbs nothing" {
	step "$P" convs 0 1
	submit alice -w n1 "$P" --wrap 'srun sh -ec "convs --wait-after end 0 2; convs 0 3"'
	wait_at_gate end
	beside="srun --jobid $JOB --overlap"

	capture -0 at_terminal alice "$beside --pty true"
	assert_equal "$output" ''
	capture -0 at_terminal alice "$beside --pty $P sh -c 'find \$MIOPEN_CACHE_RUN/ -name \"gfx*\"'"
	refute_output gfx
	capture -0 at_terminal alice "$beside --pty $P convs 3 1"
	assert_said "saved $(shapes 1)"

	open_gate end
	await_job
	assert_lines 1 'shapes=3 failed=0 compiled=1 cached=2'
	assert_said "saved $(shapes 2)"
}

@test "a step that never uses MIOpen is silent inside an allocation" {
	capture -0 at_terminal alice "salloc -Q $P sh -ec 'srun --overlap true; srun --pty true'"
	assert_equal "$output" ''
}

@test "an interrupt at the terminal ends the program, and what it compiled is saved" {
	background session at_terminal alice "srun --pty $P env --default-signal convs --wait-after never 0 1"
	wait_at_gate never
	type_in $'\003'
	await session
	assert test "$status" != 0
	assert_output "saved $(shapes 1)"
}
