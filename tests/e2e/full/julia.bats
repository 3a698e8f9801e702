#!/usr/bin/env bats
# Julia, whose calls into libMIOpen, and libMIOpen's own into libc, go past every preloaded library.

load ../common
load ../clients

setup_file() {
	start_cluster -N 1
	JULIA=$("$REPO/tests/testbed/fetch" conda-julia)
	export JULIA
	need_client julia "$JULIA/bin/julia" "$JULIA/bin/julia"
}

# julia_step TREE OPTION ARGUMENT...: Julia's libraries want an executable stack, which the trees' libc must be told.
julia_step() {
	install -m 644 "$REPO/tests/e2e/julia/convolve.jl" .
	client_step "$1" "${SEARCH[@]}" JULIA_BINDIR="$JULIA/bin" GLIBC_TUNABLES=glibc.rtld.execstack=2 \
		srun "$2" julia convolve.jl "${@:3}"
}

best_time() {
	grep '^best=' <<<"$output"
}

@test "Julia is cold and then warm on each build, and shares its kernels with a C program" {
	for tree in "$OLD" "$NEW"; do
		julia_step "$tree" "$P" 0 3
		assert_kernels 1 0
		assert_saved 1
		julia_step "$tree" "$S" 0 3
		assert_kernels 0 1
		capture -0 as_user alice MIOPEN_TEST_ROOT="$tree" srun "$R" convs 0 1
		assert_warm
	done
	assert_stored_builds "$OLD" "$NEW"
}

@test "what Julia finds after it has asked for determinism reaches no plain reader" {
	# With these, the fastest solver of the shape is one that determinism rules out.
	SEARCH=(MIOPEN_DEBUG_CONV_IMPLICIT_GEMM=1 MIOPEN_DEBUG_CONV_DIRECT_OCL_FWD1X1=0 MIOPEN_FIND_MODE=HYBRID)
	julia_step "$NEW" --miopen-cache=isolate 3 1
	own=$(best_time)
	julia_step "$NEW" "$P" 3 1 deterministic
	refute assert_equal "$(best_time)" "$own"

	julia_step "$NEW" "$P" 3 1
	assert_equal "$(best_time)" "$own"
}
