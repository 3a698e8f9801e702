#!/usr/bin/env bats
# AMD's own client, MIOpenDriver, which knows nothing of us.
# bats file_tags=slow

load common
load clients

setup_file() {
	local drivers
	start_cluster -N 1
	mapfile -t drivers < <("$REPO/tests/testbed/fetch" driver-old driver-new)
	need_client MIOpenDriver "${drivers[@]/%//MIOpenDriver}"
}

CONVOLUTION=(MIOpenDriver conv -n 2 -c 8 -H 16 -W 16 -k 16 -y 3 -x 3 -F 1 -V 0 -i 1)
ACTIVATION=(MIOpenDriver activ -n 2 -c 8 -H 16 -W 16 -F 1 -V 0 -i 1)

@test "MIOpenDriver is cold and then warm, on each build" {
	for tree in "$OLD" "$NEW"; do
		client_step "$tree" srun "$P" "${CONVOLUTION[@]}"
		assert_kernels 1 0
		assert_saved 1
		client_step "$tree" srun "$S" "${CONVOLUTION[@]}"
		assert_kernels 0 1
	done
	assert_stored_builds "$OLD" "$NEW"
}

@test "an operation that has kernels but no search is warm too" {
	for tree in "$OLD" "$NEW"; do
		client_step "$tree" srun "$P" "${ACTIVATION[@]}"
		assert_kernels 1 0
		client_step "$tree" srun "$R" "${ACTIVATION[@]}"
		assert_kernels 0 1
	done
}
