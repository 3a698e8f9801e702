#!/usr/bin/env bats
# A home, a store, a local directory or the helper that is missing or full.
# shellcheck disable=SC2016

load common
load verified_store

@test "without a home on the node a step runs cold and says why, or uses the project's store" {
	site_config store=%h/.cache/miopen-cache
	rm -r "$SHARED/home/alice"
	step -w n1 "$P" convs 0 1
	assert_cold
	assert_said 'ran cold' "$SHARED/home/alice"
	refute_output saved
	refute test -e "$SHARED/home/alice"

	site_config "store=/absent/c:$SHARED/proj/%a/cache"
	step -w n1 -A proja "$P" convs 1 1
	assert_said "to $STORE"
	step -w n2 -A proja "$P" convs 1 1
	assert_warm

	# What could not be saved has waited on the node.
	install -d -m 700 -o "$(stat -c %u "$STORE")" "$SHARED/home/alice"
	step -w n1 "$P" true
	assert_said "recovered $(shapes 1)"
}

@test "a full store is told in one line, loses nothing, and still warms" {
	mount_faulty
	site_config "store=$FAULTY/cache"
	step -w n1 "$P" convs 0 1
	faults full
	step -w n1 -n2 "$P" convs 0 2
	assert_said 'could not save' 'No space left'
	refute_output saved
	step -w n2 "$R" convs 0 1
	assert_warm
	store_is_sound alice "$FAULTY/cache"
	assert_equal "$(STORE=$FAULTY_BACKING/cache stored ukdb)" "$(kernels_for 1)"

	faults none
	step -w n1 "$P" true
	assert_output "recovered $(shapes 1)"
}

@test "a missing local directory costs the cache, but neither the job nor the node" {
	site_config local=/tmp/local
	step -w n1 "$P" convs 0 1
	assert_said /tmp/local 'runs without the cache'

	on_node n1 mkdir -m 1777 /tmp/local
	background job as_user alice srun -w n1 "$P" sh -ec 'convs 0 1; gate end'
	wait_at_gate end
	# The agent may add a file while rm is at work.
	wait_until on_node n1 rm -rf /tmp/local
	open_gate end
	await job
	assert_equal "$status" 0
	assert_said /tmp/local/ 'was removed while the step ran'
	step -w n1 true
	assert_equal "$output" ''
}

@test "a run directory that was emptied but not removed is reported as lost, and no count is made up" {
	step -w n1 "$P" sh -c 'convs 0 1; rm -rf "$MIOPEN_CACHE_RUN"/* 2>/dev/null; true'
	assert_said 'was removed while the step ran'
	refute_output 'compiled 0'
}

@test "a missing helper costs the cache, but neither the job nor the node" {
	on_node login cp /usr/local/bin/miopen-cache /run/helper
	plugin_args helper=/run/helper
	background job as_user alice srun -w n1 "$P" convs --wait-after end 0 1
	wait_at_gate end
	on_node login rm /run/helper
	open_gate end
	await job
	assert_equal "$status" 0
	assert_said "saved $(shapes 1)"

	step -w n1 "$P" convs 0 1
	assert_cold
	assert_said /run/helper 'runs without the cache'
	step -w n1 true
	assert_equal "$output" ''
}
