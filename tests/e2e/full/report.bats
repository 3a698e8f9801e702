#!/usr/bin/env bats
# The report of a step that has more nodes than are heard.
# shellcheck disable=SC2016

load ../common

setup_file() {
	start_cluster -N 12
}

# only_on NODE OPTION: of all the nodes, that one alone needs a kernel that the store lacks.
only_on() {
	step -N12 "$2" sh -c 'if [ "$SLURMD_NODENAME" = "$0" ]; then standin 0 2; else standin 0 1; fi' "$1"
}

@test "however many nodes compile, a step prints a handful of lines" {
	local own='standin $((100 + SLURM_NODEID)) 1'
	step -N12 "$R" sh -c "$own"
	assert_lines 5 '^miopen-cache: n[0-9]+: ran cold: '
	assert_lines 5 '^miopen-cache:'
	assert [ ! -e "$STORE" ]
	step -N12 "$P,share=node" sh -c "$own"
	assert_lines 6 '^miopen-cache:'
}

@test "a persist step names a node that compiled, whichever it is" {
	learn 0 1
	only_on n5 "$P,share=node"
	assert_lines 2 '^miopen-cache:'
	assert_output "n5: $(loaded 1 1); saved"
}

@test "a readonly step hears its last node, and with report=verbose any, and leaves no trace" {
	local before
	learn 0 1
	before=$(fingerprint "$STORE")
	only_on n12 "$R"
	assert_output "n12: $(loaded 1 1)"
	only_on n5 "$R,report=verbose"
	assert_output "n5: $(loaded 1 1)"
	assert_equal "$(fingerprint "$STORE")" "$before"
}

@test "the files by which nodes agree who speaks do not pile up" {
	learn 0 1
	only_on n5 "$P"
	local old
	old=$(echo "$STORE"/v1/.meta/voices/*)
	touch -c -d '2 hours ago' "$old"
	step -N12 "$P" sh -c 'standin $((100 + SLURM_NODEID)) 1'
	assert [ ! -e "$old" ]
	assert_equal "$(find "$STORE/v1/.meta/voices" -type f | wc -l)" 1
}
