#!/usr/bin/env bats
# What one node learns reaches the running programs of other nodes and jobs, through the store.
# shellcheck disable=SC2016

load common
load verified_store

store_was_asked() {
	[[ $(faulty_operations) ]]
}

# receiver NAME NODE OPTION PROGRAM...: one process, which runs shape 0, after the gate NAME.go the shapes 1 to 3,
# and ends after the gate NAME.end.
receiver() {
	background "$1" as_user alice srun -w "$2" "$3" sh -ec \
		'name=$1; shift; { echo 0 1; gate $name.go; echo 1 3; gate $name.end; } | "$@" -' sh "$1" "${@:4}"
	wait_until grep -q '^shapes=1 ' "$WORK/$1.out"
}

# await_receiver NAME: sets $output to the line for the shapes 1 to 3.
await_receiver() {
	open_gate "$1.go"
	open_gate "$1.end"
	await "$1"
	assert_equal "$status" 0
	output=$(grep '^shapes=3 ' <<<"$output")
}

# sender OPTION PROGRAM...: on n1, runs the shapes 0 to 3 and stays until the gate sender.end.
sender() {
	background sender as_user alice srun -w n1 "$1" "${@:2}" --wait-after sender.end 0 4
	wait_at_gate sender.end
}

end_sender() {
	open_gate sender.end
	await sender
	assert_equal "$status" 0
}

@test "in MIOpen's default find mode, another job's running program neither compiles nor searches" {
	receiver other n2 "$P" env MIOPEN_FIND_MODE=default convs
	sender "$P" env MIOPEN_FIND_MODE=default convs
	wait_until node_has_records n2 .ufdb.txt "$(find_records_for 4)"
	await_receiver other
	assert_counts compiled=0 searched=0
	end_sender
}

@test "the nodes of one step give each other kernels, find records and tunings" {
	background job as_user alice srun -N2 -n2 "$P" sh -ec 'own=$((2 * SLURM_NODEID))
		{ echo $own 2; gate go; echo $((2 - own)) 2; } | standin --tune A:1 -'
	for node in n1 n2; do
		wait_until node_has_records $node .ufdb.txt 4
		wait_until node_has_records $node .udb.txt 4
	done
	open_gate go
	await job
	assert_equal "$(total compiled) $(total found) $(total tuned)" '4 4 4'
}

@test "a task's later program starts with what other steps and jobs have saved since its last one" {
	submit alice -w n1 "$P" --wrap 'standin 0 1 && srun standin 1 2 && standin 1 2 && gate later && standin 0 5'
	wait_at_gate later
	step -w n2 "$P" standin 3 2
	open_gate later
	await_job
	assert_lines 1 '^shapes=2 failed=0 compiled=0 cached=2 found=2 '
	assert_lines 1 '^shapes=5 failed=0 compiled=0 cached=5 found=5 '
}

# shellcheck disable=SC2016
@test "a launcher may bring the variables of a step on another node, as mpiexec does" {
	learn 0 2
	background head as_user alice srun -w n1 "$P" sh -c 'env -0 >head.env; gate head'
	wait_at_gate head
	for names in '' LD_PRELOAD=; do
		grep -z "^$names" head.env >forwarded.env
		step -w n2 "$P" bash -c 'mapfile -d "" words <forwarded.env; env "${words[@]}" sh -c "/bin/true; standin 0 2"'
		assert_warm
		refute_output ld.so
	done
	open_gate head
	await head
}

@test "nothing that a node received is published again" {
	receiver other n2 "$P" standin --tune A:1
	wait_until has_stored .udb.txt 1
	sender "$P" standin --tune A:1
	end_sender
	wait_until node_has_records n2 .ufdb.txt 4
	wait_until node_has_records n2 .udb.txt 4
	before=$(fingerprint "$STORE/v1/default")
	await_receiver other
	assert_counts compiled=0 found=3
	assert_equal "$(fingerprint "$STORE/v1/default")" "$before"
}

@test "a job that had received an entry does not undo its being forgotten" {
	receiver other n2 "$P" standin
	sender "$P" standin
	end_sender
	wait_until node_has_records n2 .ufdb.txt 4
	as_user alice miopen-cache forget --store "$STORE" --user alice
	before=$(stored '')
	await_receiver other
	assert_equal "$(stored '')" "$before"
	step "$R" standin 1 3
	assert_counts compiled=3 found=0
}

@test "with share=node or checkpoint=0, nothing leaves the node before the end" {
	receiver other n2 "$R" standin
	for keys in share=node checkpoint=0; do
		background "$keys" as_user alice srun -w n1 "$P,$keys" standin --wait-after end 10 5
	done
	wait_at_gate end 2
	# By the time that this has gone all the way, theirs would have.
	sender "$P" standin
	wait_until node_has_records n2 .ufdb.txt 4
	assert_equal "$(stored .ukdb standin)" 4
	open_gate end
	await share=node
	await checkpoint=0
	assert_equal "$(stored .ukdb standin)" 9
	end_sender
	await_receiver other
}

@test "with share=node, a running program takes nothing from other nodes" {
	receiver apart n2 "$R,share=node" standin
	receiver other n2 "$R" standin
	sender "$P" standin
	wait_until node_has_records n2 .ufdb.txt 4
	await_receiver other
	assert_counts compiled=0
	await_receiver apart
	assert_counts compiled=3
	end_sender
}

@test "a store that hangs holds up no running program, and sharing goes on when it is back" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	receiver other n2 "$R" standin
	background sender as_user alice srun -w n1 "$P" sh -ec \
		'{ echo 0 1; gate hung; echo 1 1; gate again; echo 2 2; gate end; } | standin -'
	wait_until grep -q '^shapes=1 ' "$WORK/sender.out"
	faults hang
	forget_faulty_operations
	open_gate hung
	wait_until store_was_asked
	open_gate again
	wait_until grep -q '^shapes=2 ' "$WORK/sender.out"

	faults none
	wait_until node_has_records n2 .ufdb.txt 4
	await_receiver other
	assert_counts compiled=0 found=3
	open_gate end
	await sender
	assert_output 'saved'
}

@test "of two overlapping tunings the merge picks one, and the other job says so" {
	for winner in first second; do
		keys="$P,share=none,name=$winner"
		[[ $winner == first ]] && values=(2 1) || values=(1 2)
		background late as_user alice srun "$keys" standin --tune "A:${values[1]}" --wait-after "$winner" 0 1
		wait_at_gate "$winner"
		step "$keys" standin --tune "A:${values[0]}" 0 1
		open_gate "$winner"
		await late
		if [[ $winner == first ]]; then
			assert_said "kept another job's value for 1 perf record"
			assert_lines 0 'saved[^;]*1 perf record'
		else
			assert_lines 1 'saved[^;]*1 perf record'
		fi
		step "$R,name=$winner" standin --show 0 1
		assert_lines 1 '^perf .*=A:2$'
	done
}
