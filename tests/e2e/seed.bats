#!/usr/bin/env bats
# Read-only stores beneath the project's.

load common
load verified_store

setup() {
	begin_test
	SEED=$WORK/site/seed
	as_user alice mkdir -m 755 site
}

@test "a seed warms, stays as it is, and is not copied into the project's store" {
	step "$P,store=$SEED" convs 0 2
	before=$(fingerprint "$SEED")
	site_config "seed=$SEED"
	step -N2 "$P" convs 0 2
	assert_warm 2
	assert_said "$(loaded 2)" 'nothing new to save'
	step "$P" convs 0 3
	assert_said "saved $(shapes 1) to $STORE"
	assert_equal "$(stored ukdb) $(stored ufdb.txt)" "$(kernels_for 1) $(find_records_for 1)"
	step "$S" convs 0 3
	assert_warm
	assert_equal "$(fingerprint "$SEED")" "$before"
}

@test "an administrator's seed serves every user, and strict with no store at all" {
	need_root
	install -d -m 755 "$SHARED/site"
	as_user root miopen-cache run --store "$SHARED/site/seed" -- standin 0 2
	chmod -R a+rX "$SHARED/site/seed"
	site_config "seed=$SHARED/site/seed" store=%h/.cache/miopen-cache
	capture -0 as_user carol srun "$S" standin 0 2
	assert_warm
	refute test -e "$SHARED/home/carol/.cache"
}

@test "a project's own entry wins, however often the seed's is replaced" {
	step "$P" standin --tune A:project 0 1
	for value in 1 2 3; do
		step "$P,store=$SEED" standin --tune A:seed$value 0 2
	done
	step "$P,store=$SEED" standin --tune B:seed 0 1
	step "$R,seed=$SEED" standin --show 0 2
	assert_lines 1 '^perf .*A:project'
	assert_lines 1 '^perf .*A:seed3'
	assert_lines 1 '^perf .*B:seed'

	step "$P,seed=$SEED" standin --tune A:retuned 1 1
	step "$R,seed=$SEED" standin --show 1 1
	assert_lines 1 '^perf .*=A:retuned$'
}

@test "several seeds add up, each for its own build alone" {
	step "$P,store=$SEED" standin 0 1
	script_step "$P,store=$SEED-2" 'standin 1 1; standin-twin 2 1'
	step "$R,seed=$SEED:$SEED-2" standin 0 3
	assert_counts cached=2 compiled=1 foreign=0
}

@test "a seed that is missing or that anyone may write is named and left out" {
	step "$P,store=$SEED" standin 0 1
	step "$P" standin 1 1
	step "$R,seed=$WORK/site/absent:$SEED" standin 0 2
	assert_warm
	assert_said 'left out' "$WORK/site/absent"
	chmod o+w "$SEED"
	step "$R,seed=$SEED" standin 0 2
	assert_counts cached=1
	assert_said 'left out' "$SEED"
}

@test "a seed still warms a step whose store cannot be reached" {
	step "$P,store=$SEED" standin 0 1
	step "$R,store=/absent/cache,seed=$SEED" standin 0 1
	assert_warm
	assert_said /absent
}
