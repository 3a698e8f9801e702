#!/usr/bin/env bats
# The rig's tools that are too slow for `make test`.

load ../common

setup_file() {
	start_cluster -N 1
	need_apptainer
	IMAGE=$(image_dir "$OLD")
	SIF=$(image_sif "$NEW")
	SQUASHFS=$(library_squashfs "$THIRD")
	export IMAGE SIF SQUASHFS
}

@test "convs runs in a directory image and in a SIF" {
	need_root
	for image in "$IMAGE" "$SIF"; do
		capture -0 as_user alice srun apptainer exec --containall --cleanenv "$image" convs 0 1
		assert_counts compiled="$(kernels_for 1)"
		refute_output "temporary sandbox"
	done
}

@test "convs takes its library from a bound squashfs" {
	need_root
	background job as_user alice srun apptainer exec --containall -B "$WORK" -B "$SQUASHFS:/sw:image-src=/" \
		--env MIOPEN_TEST_LIBDIR=/sw/lib "$IMAGE" convs --wait-after "$WORK/end" 0 1
	wait_at_gate end
	capture -0 on_node n1 sh -c 'grep -h libMIOpen /proc/[0-9]*/maps; true'
	assert_output ' /sw/lib/libMIOpen.so.1'
	open_gate end
	await job
	assert_counts compiled="$(kernels_for 1)"
}

@test "the real MIOpen tunes, and NOGPU_TUNING picks the winner" {
	for tree in "$OLD" "$NEW"; do
		for winner in 1 2; do
			on_own_cache MIOPEN_TEST_ROOT="$tree" MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE NOGPU_TUNING="$winner" convs --tunable 1 1
			cat "db/$(perf_file_of "$tree")"
		done >records
		assert_equal "$(grep -F '=' records | grep -v shapes= | sort -u | wc -l)" 2
	done
}

@test "jitter changes the real MIOpen's find record, which is otherwise the same" {
	for jitter in 0 0 20; do
		capture -0 on_own_cache NOGPU_JITTER="$jitter" convs 0 1
		cat "db/$(find_file_of "$OLD")" >>records
	done
	assert_equal "$(uniq -c records | awk '{ printf $1 }')" 21
}

@test "in MIOpen's default mode the third run is warm" {
	for _ in 1 2; do
		capture -0 on_own_cache MIOPEN_FIND_MODE=default convs 0 1
		refute assert_warm
	done
	capture -0 on_own_cache MIOPEN_FIND_MODE=default convs 0 1
	assert_warm
}

@test "standin makes 50,000 kernels of the real size" {
	capture -0 on_own_cache standin --bulk 0 50000
	assert_counts compiled=50000
	assert_equal "$(sqlite3 "cache/$(kernel_file)" 'SELECT count(*) FROM kern_db WHERE
		length(kernel_args) BETWEEN 950 AND 1050 AND length(kernel_blob) BETWEEN 5300 AND 5700')" 50000
	capture -0 on_own_cache standin --bulk 0 50000
	assert_counts compiled=0 found=50000
}
