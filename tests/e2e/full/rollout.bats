#!/usr/bin/env bats
# The stages of the administrator's guide, for a user who had a warm cache before them.

load ../common

@test "a user with a warm home stays warm until persist is the default, and then compiles each kernel once more" {
	step -w n1 convs 0 2
	assert_cold
	step -w n2 convs 0 2
	assert_warm

	site_config default=persist
	step -w n1 convs 0 2
	assert_counts compiled="$(kernels_for 2)"
	step -w n2 convs 0 2
	assert_warm
}
